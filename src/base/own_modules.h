// The program and libraries that this process has loaded, and the GOT slots through which they call each other.
#pragma once

#include <elf.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace thimble {

// The methods read the module where it lies, so it has to stay loaded.
struct OwnModule {
  bool contains(std::uintptr_t address) const;

  // The names in its dynamic section: DT_SONAME for its own, DT_NEEDED for those of the libraries that it uses.
  std::vector<std::string_view> names(std::int64_t tag) const;

  void for_each_slot(FunctionRef<void(std::string_view symbol, std::uintptr_t address)> visit) const;
  // In one store, so other threads may run. A slot that no longer holds `from` is left alone. False if the kernel will
  // not let it be written.
  bool change_slot(std::uintptr_t address, std::uintptr_t from, std::uintptr_t to) const;

  // Takes its code and constants out of the resident set, until they are next used. Returns their size.
  std::size_t release_code() const;

  std::string path;  // Empty for the program.
  std::uintptr_t bias = 0;
  std::vector<Elf64_Phdr> segments;
};

// In the order in which they were loaded.
std::vector<OwnModule> own_modules();

inline std::atomic_ref<std::uintptr_t> slot_at(std::uintptr_t address) {
  return std::atomic_ref(*reinterpret_cast<std::uintptr_t*>(address));
}

}  // namespace thimble
