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
// At each level, no more than this many positions of the other dial are considered, evenly spaced.
constexpr int kMostUpgradeCounts = 24;
constexpr int kMostBandDoublings = 24;
// No plan's arena is anywhere near this many times its lower bound.
constexpr std::size_t kSureFitFactor = 4;

}  // namespace

Planner::Planner(const Workload& workload, WeightBytes weight_bytes, std::size_t least_arena_bytes)
    : workload_(workload), scheduler_(workload.flow), least_arena_bytes_(least_arena_bytes) {
  THIMBLE_CHECK(workload.methods.size() == workload.flow.stages.size());
  std::vector<program::WeightSpec> specs;
  for (std::size_t stage = 0; stage < workload.methods.size(); ++stage) {
    row_traffic_.push_back(workload.flow.traffic_per_row(stage));
    find_upgrades(static_cast<int>(stage), weight_bytes);
    const std::vector<program::WeightSpec>& own = workload.methods[stage][0].weights;
    specs.insert(specs.end(), own.begin(), own.end());
  }
  std::ranges::stable_sort(upgrades_, std::greater(), &Upgrade::ns_per_byte);

  // Stages that share a block pay for it once. Filters of several taps are the exception: an upgrade is priced as
  // replacing its stage's block, which is only true if each stage has paid for one.
  std::ranges::stable_sort(specs, {}, &program::WeightSpec::tensor);
  std::size_t base_bytes = 0;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const bool is_repeat = i > 0 && specs[i] == specs[i - 1] && specs[i].filters.taps() == 1;
    if (!is_repeat) base_bytes += weight_bytes(specs[i]).value();
  }
  list_estimates(base_bytes);
}

// From each method it goes on to the one that saves the most time for each further byte. A stage's later upgrades are
// therefore worth less than its earlier ones, and stay in their order when those of all stages are ranked.
void Planner::find_upgrades(int stage, WeightBytes weight_bytes) {
  const std::vector<Method>& methods = workload_.methods[stage];
  THIMBLE_CHECK(!methods.empty());
  for (int current = 0; methods.size() > 1;) {
    const std::size_t current_bytes = weight_bytes(methods[current].weights[0]).value();
    Upgrade best{stage, current, 0, 0};
    for (int method = 0; method < static_cast<int>(methods.size()); ++method) {
      THIMBLE_CHECK(methods[method].weights.size() == 1);
      const std::optional<std::size_t> bytes = weight_bytes(methods[method].weights[0]);
      if (!bytes || *bytes < current_bytes) continue;
      // A method that needs no more weights is ranked by its workspace, which is paid only once for all stages.
      const std::size_t price = *bytes > current_bytes ? *bytes - current_bytes : methods[method].workspace_bytes + 1;
      const double saved_ns = time_of(stage, current, kRankingLevel) - time_of(stage, method, kRankingLevel);
      const double worth = saved_ns / static_cast<double>(price);
      if (worth > best.ns_per_byte) best = {stage, method, *bytes - current_bytes, worth};
    }
    if (best.method == current) return;
    upgrades_.push_back(best);
    current = best.method;
  }
}

void Planner::list_estimates(std::size_t base_weight_bytes) {
  const int every = divide_up(upgrade_count() + 1, kMostUpgradeCounts);
  for (int level = 0; level < kBandLevels; ++level) {
    const std::vector<StagePlan> stages = stage_plans({level, 0});
    Option option{.dials = {level, 0},
                  .weight_bytes = base_weight_bytes,
                  .arena_bytes = std::max(peak_live_bytes(workload_, scheduler_, stages), least_arena_bytes_)};
    std::vector<double> times(stages.size());
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      option.time_ns += times[stage] = time_of(static_cast<int>(stage), 0, level);
    }
    estimates_.push_back({option});
    for (const Upgrade& upgrade : upgrades_) {
      const double time = time_of(upgrade.stage, upgrade.method, level);
      option.time_ns += time - std::exchange(times[upgrade.stage], time);
      option.weight_bytes += upgrade.added_bytes;
      // Counted from the far end, so that the plan with every upgrade is among them.
      if ((upgrade_count() - ++option.dials.upgrades) % every == 0) estimates_.push_back({option});
    }
  }
}

StagePlan Planner::stage_plan(int stage, int method, int band_level) const {
  const int rows = workload_.flow.stages[stage].rows();
  int band = band_level == 0 ? 1 : rows;
  if (band_level > 0 && band_level < kBandLevels - 1) {
    const double price = std::ldexp(kDearestByteNs, 1 - band_level);
    const double overhead = workload_.step_overhead_ns(workload_.methods[stage][method]);
    const double best = std::sqrt(rows * overhead / (price * static_cast<double>(row_traffic_[stage])));
    // The nearest power of two, so that one stage's band is a whole number of the next one's.
    band = 1 << std::clamp(std::ilogb(best * std::sqrt(2.0)), 0, kMostBandDoublings);
    if (band + band / 2 >= rows) band = rows;
  }
  return workload_.stage_plan(stage, method, band);
}

double Planner::time_of(int stage, int method, int band_level) const {
  return workload_.stage_ns(stage, stage_plan(stage, method, band_level), row_traffic_[stage]);
}

std::vector<StagePlan> Planner::stage_plans(Dials dials) const {
  std::vector<StagePlan> stages(workload_.methods.size());
  for (int i = 0; i < std::min(dials.upgrades, upgrade_count()); ++i) {
    stages[upgrades_[i].stage].method = upgrades_[i].method;
  }
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    stages[stage] = stage_plan(static_cast<int>(stage), stages[stage].method, dials.band_level);
  }
  return stages;
}

std::size_t Planner::arena_bytes_of(const Plan& plan) const {
  return std::max(plan.arena_bytes, least_arena_bytes_) + plan.bookkeeping_bytes();
}

std::optional<Option> Planner::settle(Pick pick) const {
  std::vector<Estimate> estimates = estimates_;
  for (Estimate* picked = pick(estimates); picked != nullptr; picked = pick(estimates)) {
    if (picked->is_exact) return Option(*picked);
    picked->arena_bytes = arena_bytes_of(make(picked->dials));
    picked->is_exact = true;
    // Upgrades change the arena little, so a plan of this level with at least half as many is unlikely to need less,
    // and is spared a trial. The one without upgrades keeps its true bound, so the smallest plan is always found.
    for (Estimate& other : estimates) {
      if (other.is_exact || other.dials.band_level != picked->dials.band_level || other.dials.upgrades == 0) continue;
      if (2 * other.dials.upgrades < picked->dials.upgrades) continue;
      other.arena_bytes = std::max(other.arena_bytes, picked->arena_bytes);
    }
  }
  return std::nullopt;
}

std::optional<Option> Planner::best_within(std::size_t bytes, double slack) const {
  const auto least_by = [&](std::vector<Estimate>& estimates, double most_ns, auto key) {
    Estimate* best = nullptr;
    for (Estimate& each : estimates) {
      if (each.bytes() <= bytes && each.time_ns <= most_ns && (best == nullptr || key(each) < key(*best))) best = &each;
    }
    return best;
  };
  return settle([&](std::vector<Estimate>& estimates) {
    Estimate* fastest = least_by(estimates, HUGE_VAL, [](const Option& option) { return option.time_ns; });
    // The slack is measured from the fastest plan that fits, so first that one must be known to.
    if (fastest == nullptr || (!fastest->is_exact && fastest->bytes() > bytes / kSureFitFactor)) return fastest;
    return least_by(estimates, fastest->time_ns * (1 + slack), [](const Option& option) { return option.bytes(); });
  });
}

Option Planner::smallest() const {
  return *settle(
      [](std::vector<Estimate>& estimates) { return &*std::ranges::min_element(estimates, {}, &Option::bytes); });
}

Option Planner::option_at(Dials dials) const {
  dials = {std::clamp(dials.band_level, 0, kBandLevels - 1), std::clamp(dials.upgrades, 0, upgrade_count())};
  const Plan plan = make(dials);
  Option option{dials, plan.time_ns, estimates_.front().weight_bytes, arena_bytes_of(plan)};
  for (int i = 0; i < dials.upgrades; ++i) option.weight_bytes += upgrades_[i].added_bytes;
  return option;
}

std::vector<Option> Planner::frontier() const {
  std::vector<Option> options(estimates_.begin(), estimates_.end());
  for (Option& option : options) option.arena_bytes = arena_bytes_of(make(option.dials));
  std::ranges::sort(options, {}, [](const Option& option) { return std::pair(option.bytes(), option.time_ns); });
  std::vector<Option> best;
  for (const Option& option : options) {
    if (best.empty() || option.time_ns < best.back().time_ns) best.push_back(option);
  }
  return best;
}

}  // namespace thimble::plan
