#include "heap/profile/function_names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

// Or libiberty's header would declare basename again.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace thimble::heap {

std::string function_name(const char* symbol) {
  using Text = std::unique_ptr<char, void (*)(void*)>;
  const std::string name(symbol, std::strcspn(symbol, "@"));
  // Rust comes first: its older form is valid C++ too, but with escapes and a hash.
  if (name.starts_with("_R") || name.starts_with("_ZN")) {
    const std::string plain = name.substr(0, name.find(".llvm."));
    if (const Text text{rust_demangle(plain.c_str(), 0), std::free}) return text.get();
  }
  if (name.starts_with("_Z")) {
    const Text text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    const std::string_view whole = text ? text.get() : name.c_str();
    return std::string(whole.substr(0, whole.find(" [clone .")));
  }
  std::size_t end = name.size();
  for (const char* suffix : {".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm."}) {
    end = std::min(end, name.find(suffix));
  }
  return name.substr(0, end);
}

}  // namespace thimble::heap
