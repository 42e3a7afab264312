#include "budget/static_twin.h"

#include <gtest/gtest.h>

#include "base/arithmetic.h"

namespace thimble::budget {
namespace {

constexpr std::size_t kStepBytes = 256 * kKiB;

// Whether the command accepts a job that needs `twin_bytes` in the twin.
bool accepts(const StaticTwin& twin, std::size_t budget_bytes, std::size_t twin_bytes) {
  if (budget_bytes >= kTightBudgetBytes) return twin_bytes + twin.saved_bytes <= budget_bytes;
  return twin.launch_bytes <= budget_bytes && twin_bytes + twin.forgone_bytes(budget_bytes) <= budget_bytes;
}

TEST(StaticTwin, EitherProgramNamesABudgetFromWhichAllWork) {
  for (const std::size_t saved_bytes : {100 * kKiB, 2 * kMiB, 2222 * kKiB}) {
    const StaticTwin twin{saved_bytes, 5500 * kKiB, true};
    const StaticTwin launcher{saved_bytes, twin.launch_bytes, false};
    for (std::size_t bytes = 3 * kMiB; bytes < 20 * kMiB; bytes += 20 * kKiB) {
      for (const std::size_t exact : {twin.budget_for(bytes), launcher.budget_for(bytes + saved_bytes)}) {
        const std::size_t named = round_up(exact, kStepBytes);
        for (std::size_t budget = named; budget < 24 * kMiB; budget += kStepBytes)
          ASSERT_TRUE(accepts(twin, budget, bytes)) << bytes << " in " << budget;
        ASSERT_FALSE(accepts(twin, named - 2 * kStepBytes, bytes)) << bytes << " is told " << named;
      }
    }
  }
}

TEST(StaticTwin, WithoutOneNothingChanges) {
  EXPECT_EQ(StaticTwin().budget_for(kMiB), kMiB);
  EXPECT_EQ(StaticTwin().forgone_bytes(20 * kMiB), 0U);
}

}  // namespace
}  // namespace thimble::budget
