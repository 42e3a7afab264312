// thimble/memory.h, linked as a user would link it.
#include "thimble/memory.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

namespace thimble {
namespace {

void pass_through(std::size_t bytes) { std::free(std::malloc(bytes)); }

TEST(Memory, TheResidentSetCountsTouchedPages) {
  constexpr std::size_t kBytes = 32 << 20;
  const MemoryScope scope;
  const ResidentMemory before = resident_memory();
  void* const pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  const ResidentMemory during = resident_memory();
  munmap(pages, kBytes);
  const ResidentMemory after = resident_memory();
  EXPECT_TRUE(scope.usage().within(0));
  EXPECT_NEAR(during.current_bytes - before.current_bytes, kBytes, 2 << 20);
  EXPECT_GT(after.peak_bytes, after.current_bytes + kBytes / 2);
}

TEST(Memory, SnapshotsShowThePeakInBetween) {
  pass_through(9'000'000);
  const MemorySnapshot first = memory_snapshot();
  pass_through(1'000'000);
  void* const kept = std::malloc(500);
  const MemorySnapshot second = memory_snapshot();
  const MemorySnapshot third = memory_snapshot();
  std::free(kept);

  EXPECT_TRUE(second.complete);
  EXPECT_EQ(second.current_bytes, first.current_bytes + 500);
  EXPECT_EQ(second.peak_since_snapshot_bytes, first.current_bytes + 1'000'000);
  EXPECT_GE(second.peak_bytes, 9'000'000);
  EXPECT_EQ(second.allocation_count, first.allocation_count + 2);
  EXPECT_EQ(second.free_count, first.free_count + 1);
  EXPECT_EQ(second.live_objects, first.live_objects + 1);
  EXPECT_EQ(third.peak_since_snapshot_bytes, third.current_bytes);
}

TEST(Memory, ScopesNestAndOverlapWithoutDisturbingEachOther) {
  const MemoryScope outer;
  pass_through(5000);
  thimble_memory_scope early;
  thimble_memory_scope late;
  thimble_memory_begin(&early, THIMBLE_MEMORY_PROCESS);
  pass_through(3000);
  memory_snapshot();
  thimble_memory_begin(&late, THIMBLE_MEMORY_PROCESS);
  const thimble_memory_usage of_early = thimble_memory_end(&early);
  pass_through(1000);
  const thimble_memory_usage of_late = thimble_memory_end(&late);
  const MemoryUsage of_outer = outer.usage();

  EXPECT_EQ(of_early.peak_bytes, 3000);
  EXPECT_EQ(of_late.peak_bytes, 1000);
  EXPECT_EQ(of_outer.allocated_bytes, 9000);
  EXPECT_TRUE(of_outer.within(5000));
  EXPECT_FALSE(of_outer.within(4999));
}

TEST(Memory, AThreadScopeLeavesOtherThreadsOut) {
  std::atomic<int> stage = 0;
  std::thread other([&] {
    while (stage != 1) std::this_thread::yield();
    pass_through(70'000);
    for (stage = 2; stage != 3;) std::this_thread::yield();
  });
  void* const earlier = std::malloc(100);
  const MemoryScope process;
  const MemoryScope thread(THIMBLE_MEMORY_THREAD);
  for (stage = 1; stage != 2;) std::this_thread::yield();
  const bool nothing_yet = thread.usage().allocated_nothing();
  std::free(earlier);
  const MemoryUsage of_process = process.usage();
  const MemoryUsage of_thread = thread.usage();
  stage = 3;
  other.join();

  EXPECT_TRUE(nothing_yet);
  EXPECT_EQ(of_thread.change_bytes, -100);
  EXPECT_EQ(of_thread.peak_bytes, 0);
  EXPECT_EQ(of_process.peak_bytes, 70'000);
}

TEST(Memory, MappingsAreAFigureOfTheirOwn) {
  constexpr std::size_t kBytes = 1 << 20;
  const MemoryScope scope;
  munmap(mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kBytes);
  const MemoryUsage usage = scope.usage();
  EXPECT_EQ(usage.peak_mapped_bytes, kBytes);
  EXPECT_EQ(usage.mapped_change_bytes, 0);
  EXPECT_EQ(usage.peak_bytes, 0);
  EXPECT_FALSE(usage.allocated_nothing());
}

TEST(Memory, TheMacroPrintsTheStatementAndAllocatesNothingItself) {
  std::vector<char> kept;
  ::testing::internal::CaptureStderr();
  const std::uint64_t before = memory_snapshot().current_bytes;
  THIMBLE_MEASURE_MEMORY(THIMBLE_MEASURE_MEMORY(kept.resize(100 % 70)); pass_through(900));
  const auto at = [before](int more) { return std::to_string(before + more); };
  const std::string printed = ::testing::internal::GetCapturedStderr();
  EXPECT_EQ(printed, "kept.resize(100 % 70): before " + at(0) + ", after " + at(30) + " (+30), peak " + at(30) +
                         " (+30) bytes; 1 allocation, 0 frees\n"
                         "THIMBLE_MEASURE_MEMORY(kept.resize(100 % 70)); pass_through(900): before " +
                         at(0) + ", after " + at(30) + " (+30), peak " + at(930) +
                         " (+930) bytes; 2 allocations, 1 free\n");
}

TEST(Memory, TheMacroSurvivesAnException) {
  const auto fail = [] { throw std::runtime_error("failed"); };
  for (int i = 0; i < 2; ++i) EXPECT_THROW(THIMBLE_MEASURE_MEMORY(fail()), std::runtime_error);
  const MemoryScope scope;
  pass_through(10);
  EXPECT_EQ(scope.usage().peak_bytes, 10);
}

TEST(Memory, AssertionsAbortOnlyWhenBroken) {
  THIMBLE_ASSERT_MEMORY_BUDGET(1000, pass_through(1000));
  THIMBLE_ASSERT_NO_ALLOCATIONS(std::free(nullptr));
  EXPECT_DEATH(THIMBLE_ASSERT_MEMORY_BUDGET(1000, pass_through(1024)), "24 bytes over the budget of 1000");
  EXPECT_DEATH(THIMBLE_ASSERT_NO_ALLOCATIONS(pass_through(1)), "no allocation was expected");
}

TEST(Memory, AChildOfABusyParentCanMeasure) {
  std::atomic<bool> stop = false;
  std::thread other([&] {
    while (!stop) pass_through(64);
  });
  for (int i = 0; i < 50; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      const MemoryScope scope;
      pass_through(64);
      _exit(scope.usage().complete != 0 && scope.usage().allocation_count == 1 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  stop = true;
  other.join();
}

}  // namespace
}  // namespace thimble
