#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <vector>

namespace thimble {
namespace {

TEST(ThreadPool, RunsEveryTaskOnceAndNeverSharesAThreadIndex) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<int>> busy(static_cast<std::size_t>(threads));
    std::atomic<int> clashes{0};
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(static_cast<std::size_t>(round % 23));
      pool.run(round % 23, [&](int task, int thread) {
        clashes += busy.at(thread)++;
        ++runs.at(task);
        --busy.at(thread);
      });
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
    EXPECT_EQ(clashes, 0);
  }
}

// Each task waits for all the others to start, so the loop ends only if every worker wakes.
TEST(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  ThreadPool pool(3);
  for (int round = 0; round < 2; ++round) {
    std::atomic<int> started{0};
    pool.run(3, [&](int, int) {
      for (++started; started < 3;) usleep(100);
    });
    const std::clock_t before = std::clock();
    usleep(200'000);
    EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
  }
}

}  // namespace
}  // namespace thimble
