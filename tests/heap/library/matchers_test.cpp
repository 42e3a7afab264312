// thimble/memory_matchers.h, and the forms of the macros for one thread and for mappings.
#include <gtest/gtest-spi.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "thimble/memory_matchers.h"

namespace thimble {
namespace {

void map_and_unmap(std::size_t bytes) {
  munmap(mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes);
}

TEST(Matchers, AllocateNothingInsideTheScope) {
  const MemoryScope scope;
  EXPECT_THAT(scope.usage(), AllocatedNothing());
}

TEST(Matchers, CompareAndPrintTheFigures) {
  const MemoryScope scope;
  void* const block = std::malloc(5000);
  map_and_unmap(1 << 16);
  const MemoryUsage usage = scope.usage();
  std::free(block);
  EXPECT_THAT(usage,
              ::testing::AllOf(PeaksWithin(5000), PeaksWithinIncludingMappings(5000 + (1 << 16)), AllocatedAtMost(2)));
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(usage, PeaksWithin(4096)), "peak 5000 bytes, 5000 kept; 1 allocations");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(usage, PeaksWithinIncludingMappings(5000)), "which is 65536 over");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(usage, AllocatedNothing()), "makes at most 0 allocations");
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(usage, KeptNothing()), "which is 5000 over");
  EXPECT_FALSE(usage.within_including_mappings(5000));
}

TEST(Matchers, DoNotMatchWhatWasNotMeasured) {
  EXPECT_NONFATAL_FAILURE(EXPECT_THAT(MemoryUsage{}, AllocatedNothing()), "not measured");
}

TEST(ThreadMacros, LeaveOtherThreadsOut) {
  std::atomic<int> step = 0;
  std::thread other([&] {
    while (step == 0) std::this_thread::yield();
    std::free(std::malloc(100'000));
    step = 2;
  });
  THIMBLE_ASSERT_THREAD_NO_ALLOCATIONS(
      THIMBLE_ASSERT_THREAD_MEMORY_BUDGET(0, step = 1; while (step != 2) std::this_thread::yield()));
  other.join();
  EXPECT_DEATH(THIMBLE_ASSERT_THREAD_NO_ALLOCATIONS(std::free(std::malloc(1))), "no allocation was expected");
  EXPECT_DEATH(THIMBLE_ASSERT_THREAD_MEMORY_BUDGET(9, std::free(std::malloc(10))), "1 bytes over");
}

TEST(TotalMacros, IncludeMappings) {
  THIMBLE_ASSERT_TOTAL_MEMORY_BUDGET(1 << 16, map_and_unmap(1 << 16));
  EXPECT_DEATH(THIMBLE_ASSERT_TOTAL_MEMORY_BUDGET(65535, map_and_unmap(1 << 16)), "1 bytes over");
  EXPECT_DEATH(THIMBLE_ASSERT_THREAD_TOTAL_MEMORY_BUDGET(0, map_and_unmap(1 << 16)), "65536 bytes over");
}

}  // namespace
}  // namespace thimble
