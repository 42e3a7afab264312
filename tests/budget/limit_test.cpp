#include "budget/limit.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "base/byte_size.h"
#include "base/file.h"
#include "base/pages.h"
#include "support/temporary_folder.h"

namespace thimble::budget {
namespace {

// A budget that one start names must do for the next, whichever pages of code come in while it is measured.
TEST(Footprint, PagesOfAFileThatComeAndGoAreCountedOnce) {
  const testing::TemporaryFolder folder;
  const InputFile file(folder.write("code", std::string(16 * kMiB, 'c')));
  const Pages mapping(file, 0, file.size());
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_EQ(std::memchr(mapping.data(), 'x', mapping.size()), nullptr);
      madvise(mapping.data(), mapping.size(), MADV_DONTNEED);
    }
  });
  // A sanitizer's heap grows with each reading, so only neighbours are compared.
  std::size_t last = measure_process(0).code_bytes;
  for (int reading = 0; reading < 30; ++reading) {
    const std::size_t next = measure_process(0).code_bytes;
    ASSERT_LT(std::max(last, next) - std::min(last, next), 4 * kMiB);
    last = next;
  }
}

}  // namespace
}  // namespace thimble::budget
