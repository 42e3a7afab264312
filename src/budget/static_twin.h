// A budget is charged for all code that is mapped, and the shared C library is mostly code that thimble never calls. So
// below kTightBudgetBytes the command starts again as a static program, its twin. At larger budgets it stays as it is,
// where `thimble mem` can hook its allocations.
//
// Two things must still hold, whichever of the two programs does the sums: the budget that is named works, and so does
// every larger one. So the twin uses no more of a tight budget than would be left of kTightBudgetBytes without it. If
// it saves 2 MiB, a job that needs 12 MiB in the twin is told 12M, and one that needs 15 is told 17M.
#pragma once

#include <cstddef>

#include "base/byte_size.h"

namespace thimble::budget {

inline constexpr std::size_t kTightBudgetBytes = 16 * kMiB;

// All zero for a job that has no twin.
struct StaticTwin {
  std::size_t saved_bytes = 0;  // How much less the twin maps.
  // The most that the command can have had resident when it starts the twin. The peak of a process outlasts an exec.
  std::size_t launch_bytes = 0;
  bool is_running = false;  // This process is the twin.

  // What this process leaves unused of `budget_bytes`.
  std::size_t forgone_bytes(std::size_t budget_bytes) const;
  // The budget for a job that needs `bytes` in this process.
  std::size_t budget_for(std::size_t bytes) const;
};

}  // namespace thimble::budget
