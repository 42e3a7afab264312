#include "base/float_mode.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <stdexcept>

#include "base/thread_pool.h"
#include "support/subnormals.h"

namespace thimble {
namespace {

using testing::makes_subnormals;
using testing::reads_subnormals;

TEST(FloatMode, FlushesOperandsAndResultsUntilTheScopeEndsEvenByAnException) {
  const auto flush_and_throw = [] {
    const FloatModeScope flushing(FloatMode::current().flushing_subnormals());
    EXPECT_FALSE(makes_subnormals() || reads_subnormals());
    throw std::runtime_error("stop");
  };
  EXPECT_THROW(flush_and_throw(), std::runtime_error);
  EXPECT_TRUE(makes_subnormals() && reads_subnormals());
}

TEST(FloatMode, LeavesTheCallersRoundingFlushingAndFlags) {
  const FloatModeScope until_the_test_ends(FloatMode::current().flushing_subnormals());
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  const FloatMode callers = FloatMode::current();
  {
    const FloatModeScope flushing(callers.flushing_subnormals());
    EXPECT_FALSE(makes_subnormals());
  }
  EXPECT_EQ(FloatMode::current(), callers);
  EXPECT_NE(std::fetestexcept(FE_UNDERFLOW), 0);
  EXPECT_FALSE(makes_subnormals());
  std::fesetround(FE_TONEAREST);
}

// Each task waits for the others to start, so every worker takes one.
TEST(FloatMode, WorkersFollowTheThreadThatGivesThemWork) {
  ThreadPool pool(3);
  const auto threads_with_subnormals = [&] {
    std::atomic<int> started{0};
    std::atomic<int> count{0};
    pool.run(3, [&](int, int) {
      for (++started; started < 3;) usleep(100);
      count += makes_subnormals() || reads_subnormals();
    });
    return count.load();
  };
  {
    const FloatModeScope flushing(FloatMode::current().flushing_subnormals());
    EXPECT_EQ(threads_with_subnormals(), 0);
  }
  EXPECT_EQ(threads_with_subnormals(), 3);
}

}  // namespace
}  // namespace thimble
