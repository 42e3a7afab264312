// Chooses band heights and algorithms for the bytes available. The choice is a pure function of the program, the
// sizes of its weights and that number.
//
// Two dials span the plans. The band level sets a price on memory, and each stage takes the band at which one more
// row would cost as much in memory as it saves in time. The upgrades are the faster algorithms that need larger
// weights, in the order of time saved for each byte.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "plan/plan.h"

namespace thimble::plan {

struct Choice {
  int band_level = 0;  // From one row a step, at 0, to whole tensors.
  int upgrades = 0;

  bool operator==(const Choice&) const = default;
};

struct Option {
  Choice choice;
  double time_ns = 0;
  std::size_t weight_bytes = 0;
  std::size_t arena_bytes = 0;  // With the plan's bookkeeping. A lower bound until it is exact.
  bool is_exact = false;

  std::size_t bytes() const { return weight_bytes + arena_bytes; }
};

class Planner {
 public:
  static constexpr int kBandLevels = 14;

  // What a block of weights adds to the resident set, or nothing if it cannot be had.
  using WeightBytes = FunctionRef<std::optional<std::size_t>(const ops::WeightSpec&)>;

  // No arena counts as smaller than `least_arena_bytes`, which is what loading needs before there is one.
  Planner(const Program& program, WeightBytes weight_bytes, std::size_t least_arena_bytes);

  // Of the plans that fit and are no more than `slack` (a fraction) slower than the fastest of them, the smallest.
  std::optional<Option> choose(std::size_t available_bytes, double slack) const;
  Option smallest() const;
  // Of any choice, with each dial held to its range.
  Option option_for(Choice choice) const;
  // The plans that no other beats in both time and bytes, smallest first.
  std::vector<Option> frontier() const;

  int upgrade_count() const { return static_cast<int>(upgrades_.size()); }
  Plan make(Choice choice) const { return make_plan(program_, scheduler_, paces_of(choice)); }

 private:
  struct Upgrade {
    int stage;
    int variant;
    std::size_t added_bytes;
    double ns_per_byte;
  };

  void find_upgrades(int stage, WeightBytes weight_bytes);
  void list_options(std::size_t base_weight_bytes);
  Pace pace_of(int stage, int variant, int band_level) const;
  double time_of(int stage, int variant, int band_level) const;
  std::vector<Pace> paces_of(Choice choice) const;
  void make_exact(Option& option) const;
  // The exact option that `pick` settles on. It chooses by estimates, and is asked again when one proves too low.
  using Pick = FunctionRef<Option*(std::vector<Option>&)>;
  std::optional<Option> settle(Pick pick) const;

  const Program& program_;
  const Scheduler scheduler_;
  const std::size_t least_arena_bytes_;
  std::vector<std::size_t> row_traffic_;
  std::vector<Upgrade> upgrades_;
  std::vector<Option> options_;
};

}  // namespace thimble::plan
