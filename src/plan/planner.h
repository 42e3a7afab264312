// The planner chooses each stage's method and band height for the bytes available, and which weights stay in memory. It
// measures nothing, so the choice is a pure function of the workload, the sizes of its weights and that number.
//
// There are far too many combinations to try, so two dials span the ones worth having: the band level (plan/prices.h),
// and how many rungs of a ladder of upgrades are taken (plan/ladder.h). Streaming is quick only while the kernel leaves
// the file in the page cache, and shares less between processes. So its ladder is used only when the weights do not
// fit, or leave so little for the bands that the plan would be slower by more than kStreamingGain.
//
// Times and weights are sums, but an arena's size is known only by placing every row, which takes far longer. So each
// pair of dials starts as an estimate with a lower bound on its arena: the bytes that are live at the peak. A search
// picks the best estimate, makes it exact, and picks again, until its pick is exact already.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "plan/ladder.h"
#include "plan/option.h"
#include "plan/plan.h"

namespace thimble::plan {

// For one thread at a time.
class Planner {
 public:
  static constexpr double kStreamingGain = 1.25;

  // No arena counts as smaller than `least_arena_bytes`, which is what loading needs before there is one. `workload`
  // must outlive the planner.
  Planner(const Workload& workload, PriceOfBlock price_of, std::size_t least_arena_bytes);

  // Of the plans that fit and are no more than `slack` (a fraction) slower than the fastest of them, the smallest.
  std::optional<Option> best_within(std::size_t bytes, double slack) const;
  std::optional<Option> best_resident_within(std::size_t bytes, double slack) const;
  Option smallest() const;
  Option smallest_resident() const;
  // With each dial held to its range.
  Option option_at(Dials dials) const;
  // The plans that best_within() can give and that no other on their ladder beats in time and bytes, smallest first.
  std::vector<Option> frontier() const;

  int upgrade_count(bool streams = false) const { return static_cast<int>(upgrades_of(streams).size()); }
  // `dials` are in their range.
  Plan make(Dials dials) const { return make_plan(prices_.workload(), scheduler_, stage_plans(dials)); }

 private:
  struct Estimate : Option {
    bool is_exact = false;  // Until then, its arena is a lower bound.
  };
  using Estimates = std::vector<Estimate>;
  using Pick = FunctionRef<Estimate*(Estimates&)>;

  const std::vector<Upgrade>& upgrades_of(bool streams) const { return upgrades_[streams ? 1 : 0]; }
  Estimates list_estimates(bool streams) const;
  std::vector<StagePlan> stage_plans(Dials dials) const;
  std::size_t least_live_bytes(Dials dials) const;
  std::size_t arena_bytes_at(Dials dials) const;
  // Asks `pick` until it picks an estimate that is exact, or none.
  std::optional<Option> settle(Estimates estimates, Pick pick) const;
  std::optional<Option> best_on_ladder(bool streams, std::size_t bytes, double slack) const;
  Option smallest_on_ladder(bool streams) const;
  std::vector<Option> frontier_of_ladder(bool streams) const;

  const Prices prices_;
  const Scheduler scheduler_;
  const std::size_t least_arena_bytes_;
  std::array<std::vector<Upgrade>, 2> upgrades_;           // Resident, and streaming.
  std::array<std::size_t, kBandLevels> live_bytes_;        // The lower bound at each level of the resident ladder.
  mutable std::array<std::optional<Option>, 2> smallest_;  // On each ladder, once it has been asked for.
};

}  // namespace thimble::plan
