// The planner chooses each stage's method and band height for the bytes available. It measures nothing, so the choice
// is a pure function of the workload, the sizes of its weights and that number.
//
// There are far too many combinations to try, so two dials span the ones worth having.
//
// The band level sets a price on memory, in nanoseconds a byte, and halves it with each notch. A stage of R rows that
// costs S for each step and moves B bytes for each row then takes the band b that minimises
//
//   R / b * S  +  price * b * B,    which is    b = sqrt(R * S / (price * B)).
//
// For example, with 160 rows, 2,000 ns a step and 40,000 bytes a row, b is 2 at level 1 (2 ns a byte) and 8 at level 5.
// So wide early layers keep to a few rows, while deep ones, which fetch large weights at each step, soon run whole.
//
// An upgrade turns one stage to a faster method that needs larger weights, such as Winograd's. Upgrades are ranked by
// the time that they save for each byte, and the second dial says how many of them are taken.
//
// Times and weights are sums, but an arena's size is known only by placing every row, which takes far longer. So each
// pair of dials starts as an estimate with a lower bound on its arena: the bytes that are live at the peak. A search
// picks the best estimate, makes it exact, and picks again, until its pick is exact already.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "plan/option.h"
#include "plan/plan.h"

namespace thimble::plan {

class Planner {
 public:
  static constexpr int kBandLevels = 14;

  // What a block of weights adds to the resident set, or nothing if it cannot be had.
  using WeightBytes = FunctionRef<std::optional<std::size_t>(const program::WeightSpec&)>;

  // No arena counts as smaller than `least_arena_bytes`, which is what loading needs before there is one. `workload`
  // must outlive the planner.
  Planner(const Workload& workload, WeightBytes weight_bytes, std::size_t least_arena_bytes);

  // Of the plans that fit and are no more than `slack` (a fraction) slower than the fastest of them, the smallest.
  std::optional<Option> best_within(std::size_t bytes, double slack) const;
  Option smallest() const;
  // With each dial held to its range.
  Option option_at(Dials dials) const;
  // The plans that no other beats in both time and bytes, smallest first.
  std::vector<Option> frontier() const;

  int upgrade_count() const { return static_cast<int>(upgrades_.size()); }
  Plan make(Dials dials) const { return make_plan(workload_, scheduler_, stage_plans(dials)); }

 private:
  struct Upgrade {
    int stage;
    int method;
    std::size_t added_bytes;
    double ns_per_byte;
  };
  struct Estimate : Option {
    bool is_exact = false;  // Until then, its arena is a lower bound.
  };
  using Pick = FunctionRef<Estimate*(std::vector<Estimate>&)>;

  void find_upgrades(int stage, WeightBytes weight_bytes);
  void list_estimates(std::size_t base_weight_bytes);
  StagePlan stage_plan(int stage, int method, int band_level) const;
  double time_of(int stage, int method, int band_level) const;
  std::vector<StagePlan> stage_plans(Dials dials) const;
  std::size_t arena_bytes_of(const Plan& plan) const;
  // Asks `pick` until it picks an estimate that is exact, or none.
  std::optional<Option> settle(Pick pick) const;

  const Workload& workload_;
  const Scheduler scheduler_;
  const std::size_t least_arena_bytes_;
  std::vector<std::size_t> row_traffic_;  // For each stage.
  std::vector<Upgrade> upgrades_;         // The best first.
  std::vector<Estimate> estimates_;
};

}  // namespace thimble::plan
