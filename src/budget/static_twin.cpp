#include "budget/static_twin.h"

#include <algorithm>

namespace thimble::budget {
namespace {

// The dynamic loader's own tables, which the twin does without too. Its saving is reckoned with them only where that
// errs on the safe side.
constexpr std::size_t kLoaderBytes = 64 * kKiB;
// A named budget is rounded up by less than this, and one for the twin must stay tight.
constexpr std::size_t kRoundingBytes = 256 * kKiB;

}  // namespace

std::size_t StaticTwin::forgone_bytes(std::size_t budget_bytes) const {
  if (!is_running) return 0;
  return std::max(budget_bytes + saved_bytes + kLoaderBytes, kTightBudgetBytes) - kTightBudgetBytes;
}

std::size_t StaticTwin::budget_for(std::size_t bytes) const {
  if (saved_bytes == 0) return bytes;
  const std::size_t in_twin = is_running ? bytes : bytes - std::min(bytes, saved_bytes);
  const std::size_t without_twin = in_twin + saved_bytes + kLoaderBytes;
  const std::size_t tight = std::max(in_twin, launch_bytes);
  if (without_twin <= kTightBudgetBytes && tight + kRoundingBytes <= kTightBudgetBytes) return tight;
  return std::max(is_running ? without_twin : bytes, kTightBudgetBytes);
}

}  // namespace thimble::budget
