// libFuzzer's entry points. It passes over flags that begin with two dashes, so --target=NAME is ours.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "fuzz/targets.h"

namespace {

thimble::fuzz::Target chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  constexpr std::string_view kFlag = "--target=";
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (argument.starts_with(kFlag)) chosen = thimble::fuzz::find_target(argument.substr(kFlag.size()));
  }
  if (chosen != nullptr) return 0;
  std::fputs("error: give --target= and one of the names in tests/fuzz/targets.cpp\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  thimble::fuzz::exercise(chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}
