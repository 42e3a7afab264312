#include "base/crowding.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <atomic>
#include <thread>

#include "base/thread_pool.h"

namespace thimble {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Runs `body` in a thread that is confined to one core, as are the threads that it starts.
void on_one_core(FunctionRef<void()> body) {
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    body();
  }).join();
}

void spin(Clock::duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) continue;
}

TEST(Crowding, TimeThatWasLostWithoutPreemptionDoesNotCount) {
  std::thread([] { EXPECT_FALSE(CrowdingMeter().is_crowded_after(1s)); }).join();
}

TEST(Crowding, AWorkerStandsAsideOnASharedCoreAndComesBack) {
  on_one_core([] {
    ThreadPool pool(2);
    const auto worker_takes_part = [&] {
      std::atomic<int> tasks_by[2] = {};
      for (int step = 0; step < 2; ++step) {
        pool.run(50, [&](int, int thread) {
          spin(1ms);
          ++tasks_by[thread];
        });
      }
      EXPECT_EQ(tasks_by[0] + tasks_by[1], 100);
      return tasks_by[1] > 0;
    };
    const auto deadline = Clock::now() + 60s;
    for (const bool wanted : {true, false, true}) {
      while (worker_takes_part() != wanted) ASSERT_LT(Clock::now(), deadline) << wanted;
    }
  });
}

}  // namespace
}  // namespace thimble
