#include "plan/planner.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace thimble::plan {
namespace {

// The price of a byte, in nanoseconds, at band level 1. Each further level halves it.
constexpr double kDearestByteNs = 2;
// Upgrades are ranked at a level with bands of a usual height.
constexpr int kRankingLevel = 8;
constexpr int kMostUpgradeCounts = 24;

}  // namespace

Planner::Planner(const Program& program, WeightBytes weight_bytes, std::size_t least_arena_bytes)
    : program_(program), scheduler_(program), least_arena_bytes_(least_arena_bytes) {
  std::vector<ops::WeightSpec> specs;
  for (std::size_t stage = 0; stage < program.stages.size(); ++stage) {
    row_traffic_.push_back(traffic_per_row(program, *program.stages[stage]));
    find_upgrades(static_cast<int>(stage), weight_bytes);
    const std::vector<ops::WeightSpec>& own = program.stages[stage]->variants[0].weights;
    specs.insert(specs.end(), own.begin(), own.end());
  }
  std::ranges::stable_sort(upgrades_, std::greater(), &Upgrade::ns_per_byte);

  // Stages that share a block pay for it once, unless one of them could turn to another.
  std::ranges::stable_sort(specs, {}, &ops::WeightSpec::tensor);
  std::size_t base_bytes = 0;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const bool is_repeat = i > 0 && specs[i] == specs[i - 1] && specs[i].filters.taps() == 1;
    if (!is_repeat) base_bytes += weight_bytes(specs[i]).value();
  }
  list_options(base_bytes);
}

// Follows the lower convex hull of the stage's variants, so that its upgrades come in the order of their worth.
void Planner::find_upgrades(int stage, WeightBytes weight_bytes) {
  const std::vector<ops::Variant>& variants = program_.stages[stage]->variants;
  for (int current = 0; variants.size() > 1;) {
    const std::size_t current_bytes = weight_bytes(variants[current].weights[0]).value();
    Upgrade best{stage, current, 0, 0};
    for (int variant = 0; variant < static_cast<int>(variants.size()); ++variant) {
      const std::optional<std::size_t> bytes = weight_bytes(variants[variant].weights[0]);
      if (!bytes || *bytes <= current_bytes) continue;
      const double saved_ns = time_of(stage, current, kRankingLevel) - time_of(stage, variant, kRankingLevel);
      const double worth = saved_ns / static_cast<double>(*bytes - current_bytes);
      if (worth > best.ns_per_byte) best = {stage, variant, *bytes - current_bytes, worth};
    }
    if (best.variant == current) return;
    upgrades_.push_back(best);
    current = best.variant;
  }
}

void Planner::list_options(std::size_t base_weight_bytes) {
  const int every = divide_up(upgrade_count() + 1, kMostUpgradeCounts);
  for (int level = 0; level < kBandLevels; ++level) {
    const std::vector<Pace> paces = paces_of({level, 0});
    Option option{.choice = {level, 0},
                  .weight_bytes = base_weight_bytes,
                  .arena_bytes = std::max(peak_live_bytes(program_, scheduler_, paces), least_arena_bytes_)};
    std::vector<double> times(paces.size());
    for (std::size_t stage = 0; stage < paces.size(); ++stage) {
      option.time_ns += times[stage] = time_of(static_cast<int>(stage), 0, level);
    }
    options_.push_back(option);
    for (const Upgrade& upgrade : upgrades_) {
      const double time = time_of(upgrade.stage, upgrade.variant, level);
      option.time_ns += time - std::exchange(times[upgrade.stage], time);
      option.weight_bytes += upgrade.added_bytes;
      if ((upgrade_count() - ++option.choice.upgrades) % every == 0) options_.push_back(option);
    }
  }
}

Pace Planner::pace_of(int index, int variant, int band_level) const {
  const ops::Stage& stage = *program_.stages[index];
  int band = band_level == 0 ? 1 : stage.rows();
  if (band_level > 0 && band_level < kBandLevels - 1) {
    // The band b that minimises rows / b * overhead + price * b * bytes, as a power of two so that neighbours agree.
    const double price = std::ldexp(kDearestByteNs, 1 - band_level);
    const double overhead = step_overhead_ns(stage.variants[variant], program_.threads);
    const double best = std::sqrt(stage.rows() * overhead / (price * static_cast<double>(row_traffic_[index])));
    band = 1 << std::clamp(std::ilogb(best * std::sqrt(2.0)), 0, 24);
    if (band + band / 2 >= stage.rows()) band = stage.rows();
  }
  return {variant, std::min(std::max(band, stage.variants[variant].row_multiple), stage.rows())};
}

double Planner::time_of(int stage, int variant, int band_level) const {
  return stage_ns(*program_.stages[stage], pace_of(stage, variant, band_level), row_traffic_[stage], program_.threads);
}

std::vector<Pace> Planner::paces_of(Choice choice) const {
  std::vector<Pace> paces(program_.stages.size());
  for (int i = 0; i < std::min(choice.upgrades, upgrade_count()); ++i)
    paces[upgrades_[i].stage].variant = upgrades_[i].variant;
  for (std::size_t stage = 0; stage < paces.size(); ++stage) {
    paces[stage] = pace_of(static_cast<int>(stage), paces[stage].variant, choice.band_level);
  }
  return paces;
}

void Planner::make_exact(Option& option) const {
  const Plan plan = make(option.choice);
  option.arena_bytes = std::max(plan.arena_bytes, least_arena_bytes_) + plan.bookkeeping_bytes();
  option.is_exact = true;
}

std::optional<Option> Planner::settle(Pick pick) const {
  std::vector<Option> options = options_;
  for (Option* picked = pick(options); picked != nullptr; picked = pick(options)) {
    if (picked->is_exact) return *picked;
    make_exact(*picked);
    // Upgrades change the arena little, so the others of this level are unlikely to need less. The one without
    // upgrades keeps its true bound, which makes sure that the smallest plan is always found.
    for (Option& other : options) {
      if (other.is_exact || other.choice.band_level != picked->choice.band_level || other.choice.upgrades == 0)
        continue;
      if (2 * other.choice.upgrades >= picked->choice.upgrades)
        other.arena_bytes = std::max(other.arena_bytes, picked->arena_bytes);
    }
  }
  return std::nullopt;
}

std::optional<Option> Planner::choose(std::size_t available_bytes, double slack) const {
  const auto best_fitting = [&](std::vector<Option>& options, double most_ns, auto key) {
    Option* best = nullptr;
    for (Option& option : options) {
      if (option.bytes() <= available_bytes && option.time_ns <= most_ns &&
          (best == nullptr || key(option) < key(*best)))
        best = &option;
    }
    return best;
  };
  return settle([&](std::vector<Option>& options) {
    Option* fastest = best_fitting(options, HUGE_VAL, [](const Option& option) { return option.time_ns; });
    // Before it sets the pace it must be known to fit, unless there is room many times over.
    if (fastest == nullptr || (!fastest->is_exact && fastest->bytes() > available_bytes / 4)) return fastest;
    return best_fitting(options, fastest->time_ns * (1 + slack), [](const Option& option) { return option.bytes(); });
  });
}

Option Planner::smallest() const {
  return *settle([](std::vector<Option>& options) { return &*std::ranges::min_element(options, {}, &Option::bytes); });
}

Option Planner::option_for(Choice choice) const {
  choice = {std::clamp(choice.band_level, 0, kBandLevels - 1), std::clamp(choice.upgrades, 0, upgrade_count())};
  Option option{.choice = choice, .time_ns = make(choice).time_ns, .weight_bytes = options_.front().weight_bytes};
  for (int i = 0; i < choice.upgrades; ++i) option.weight_bytes += upgrades_[i].added_bytes;
  make_exact(option);
  return option;
}

std::vector<Option> Planner::frontier() const {
  std::vector<Option> options = options_;
  for (Option& option : options) make_exact(option);
  std::ranges::sort(options, {}, [](const Option& option) { return std::pair(option.bytes(), option.time_ns); });
  std::vector<Option> best;
  for (const Option& option : options) {
    if (best.empty() || option.time_ns < best.back().time_ns) best.push_back(option);
  }
  return best;
}

}  // namespace thimble::plan
