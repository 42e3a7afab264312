// The file's length and checksum are put right first, or no mutation would get past them.
#include <cstdint>
#include <cstring>

#include "runtime/fuzz/exercise.h"
#include "runtime/packed_format.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace thimble::runtime;
  std::vector<std::uint8_t> file(data, data + size);
  if (size >= kPackedHeaderBytes + kChecksumBytes) {
    const std::uint64_t file_bytes = size;
    std::memcpy(&file[kPackedHeaderBytes - sizeof file_bytes], &file_bytes, sizeof file_bytes);
    Checksum checksum;
    checksum.add(std::as_bytes(std::span(file)).first(size - kChecksumBytes));
    const std::uint64_t sum = checksum.value();
    std::memcpy(&file[size - kChecksumBytes], &sum, sizeof sum);
  }
  thimble::testing::exercise_model(std::as_bytes(std::span(file)));
  return 0;
}
