#include <cstdint>

#include "runtime/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  thimble::testing::exercise_model(std::as_bytes(std::span(data, size)));
  return 0;
}
