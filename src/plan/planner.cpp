#include "plan/planner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <utility>

#include "base/arithmetic.h"

namespace thimble::plan {
namespace {

// At each level, no more than this many positions of the other dial are considered, evenly spaced. The streaming ladder
// is about three times as long.
constexpr int kMostResidentPositions = 24;
constexpr int kMostStreamingPositions = 48;
// No plan's arena is anywhere near this many times its lower bound, unless it has streamed weights in it.
constexpr std::size_t kSureFitFactor = 4;

bool is_worth_streaming(double streaming_ns, const std::optional<Option>& resident) {
  return !resident || streaming_ns * Planner::kStreamingGain < resident->time_ns;
}

// `frontier` has the smallest first.
std::optional<Option> last_within(const std::vector<Option>& frontier, std::size_t bytes) {
  const auto after = std::ranges::upper_bound(frontier, bytes, {}, &Option::bytes);
  return after != frontier.begin() ? std::optional(after[-1]) : std::nullopt;
}

}  // namespace

Planner::Planner(const Workload& workload, PriceOfBlock price_of, std::size_t least_arena_bytes)
    : prices_(workload, price_of), scheduler_(workload.flow), least_arena_bytes_(least_arena_bytes) {
  upgrades_[0] = rank_upgrades(prices_, false);
  if (prices_.can_stream()) upgrades_[1] = rank_upgrades(prices_, true);
  for (int level = 0; level < kBandLevels; ++level) {
    live_bytes_[level] = std::max(peak_live_bytes(workload, scheduler_, stage_plans({level, 0})), least_arena_bytes);
  }
}

Planner::Estimates Planner::list_estimates(bool streams) const {
  const int count = upgrade_count(streams);
  const int every = divide_up(count + 1, streams ? kMostStreamingPositions : kMostResidentPositions);
  Estimates estimates;
  estimates.reserve(std::size_t{kBandLevels} * (count / every + 2));
  std::vector<double> times(prices_.stage_count());
  for (int level = 0; level < kBandLevels; ++level) {
    const double byte_ns = byte_price_ns(level, streams);
    Option option{.dials = {level, 0, streams},
                  .weight_bytes = prices_.leanest_bytes(streams),
                  .arena_bytes = least_live_bytes({level, 0, streams})};
    for (int stage = 0; stage < prices_.stage_count(); ++stage) {
      option.time_ns += times[stage] = prices_.time_ns(stage, {0, streams}, byte_ns);
    }
    estimates.push_back({option});
    for (const Upgrade& upgrade : upgrades_of(streams)) {
      const double time = prices_.time_ns(upgrade.stage, upgrade.way, byte_ns);
      option.time_ns += time - std::exchange(times[upgrade.stage], time);
      option.weight_bytes += upgrade.added_bytes;
      // Counted from the far end, so that the plan with every upgrade is among them.
      if ((count - ++option.dials.upgrades) % every == 0) estimates.push_back({option});
    }
  }
  return estimates;
}

std::vector<StagePlan> Planner::stage_plans(Dials dials) const {
  std::vector<Way> ways(prices_.stage_count(), {0, dials.streams});
  for (int i = 0; i < std::min(dials.upgrades, upgrade_count(dials.streams)); ++i) {
    const Upgrade& upgrade = upgrades_of(dials.streams)[i];
    ways[upgrade.stage] = upgrade.way;
  }
  const double byte_ns = byte_price_ns(dials.band_level, dials.streams);
  std::vector<StagePlan> stages(ways.size());
  for (int stage = 0; stage < prices_.stage_count(); ++stage) {
    stages[stage] = prices_.stage_plan(stage, ways[stage], byte_ns);
  }
  return stages;
}

// That of the resident plan without upgrades at the same price, or a higher one.
std::size_t Planner::least_live_bytes(Dials dials) const {
  int level = dials.band_level;
  while (byte_price_ns(level, false) < byte_price_ns(dials.band_level, dials.streams)) --level;
  return live_bytes_[level];
}

// A streaming plan's taller bands can hold a little less than that bound, but a bound has to be one.
std::size_t Planner::arena_bytes_at(Dials dials) const {
  const PlanSize size = measure_plan(prices_.workload(), scheduler_, stage_plans(dials));
  const std::size_t least = dials.streams ? least_live_bytes(dials) : least_arena_bytes_;
  return std::max(size.arena_bytes, least) + size.bookkeeping_bytes;
}

std::optional<Option> Planner::settle(Estimates estimates, Pick pick) const {
  for (Estimate* picked = pick(estimates); picked != nullptr; picked = pick(estimates)) {
    if (picked->is_exact) return Option(*picked);
    picked->arena_bytes = arena_bytes_at(picked->dials);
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

std::optional<Option> Planner::best_on_ladder(bool streams, std::size_t bytes, double slack) const {
  const auto least_by = [&](Estimates& estimates, double most_ns, auto key) {
    Estimate* best = nullptr;
    for (Estimate& each : estimates) {
      if (each.bytes() <= bytes && each.time_ns <= most_ns && (best == nullptr || key(each) < key(*best))) best = &each;
    }
    return best;
  };
  return settle(list_estimates(streams), [&](Estimates& estimates) {
    Estimate* fastest = least_by(estimates, HUGE_VAL, [](const Option& option) { return option.time_ns; });
    // The slack is measured from the fastest plan that fits, so first that one must be known to.
    if (fastest == nullptr || (!fastest->is_exact && (streams || fastest->bytes() > bytes / kSureFitFactor)))
      return fastest;
    return least_by(estimates, fastest->time_ns * (1 + slack), [](const Option& option) { return option.bytes(); });
  });
}

std::optional<Option> Planner::best_resident_within(std::size_t bytes, double slack) const {
  return best_on_ladder(false, bytes, slack);
}

std::optional<Option> Planner::best_within(std::size_t bytes, double slack) const {
  const std::optional<Option> resident = best_resident_within(bytes, slack);
  if (!prices_.can_stream()) return resident;
  const double least_ns = std::ranges::min(list_estimates(false), {}, &Option::time_ns).time_ns;
  if (!is_worth_streaming(least_ns, resident)) return resident;
  const std::optional<Option> streaming = best_on_ladder(true, bytes, slack);
  return streaming && is_worth_streaming(streaming->time_ns, resident) ? streaming : resident;
}

Option Planner::smallest_on_ladder(bool streams) const {
  std::optional<Option>& smallest = smallest_[streams ? 1 : 0];
  if (smallest) return *smallest;
  Estimates candidates = list_estimates(streams);
  // best_within() must be sure to find this plan, and it is sure only of those at the foot of the ladder.
  if (streams) std::erase_if(candidates, [](const Estimate& each) { return each.dials.upgrades > 0; });
  smallest = settle(std::move(candidates),
                    [](Estimates& estimates) { return &*std::ranges::min_element(estimates, {}, &Option::bytes); });
  return smallest.value();
}

Option Planner::smallest_resident() const { return smallest_on_ladder(false); }

Option Planner::smallest() const {
  if (!prices_.can_stream()) return smallest_resident();
  return std::ranges::min(smallest_resident(), smallest_on_ladder(true), {}, &Option::bytes);
}

Option Planner::option_at(Dials dials) const {
  const bool streams = dials.streams && prices_.can_stream();
  dials = {std::clamp(dials.band_level, 0, kBandLevels - 1), std::clamp(dials.upgrades, 0, upgrade_count(streams)),
           streams};
  Option option{dials, make(dials).time_ns, prices_.leanest_bytes(streams), arena_bytes_at(dials)};
  for (int i = 0; i < dials.upgrades; ++i) option.weight_bytes += upgrades_of(streams)[i].added_bytes;
  return option;
}

// From the fastest on, a plan belongs if it is smaller than all that came before. Most are ruled out by their bounds.
std::vector<Option> Planner::frontier_of_ladder(bool streams) const {
  Estimates estimates = list_estimates(streams);
  std::ranges::sort(estimates, {}, &Option::time_ns);
  std::vector<Option> options;
  for (Option& option : estimates) {
    const std::size_t to_beat = options.empty() ? SIZE_MAX : options.back().bytes();
    if (option.bytes() >= to_beat) continue;
    option.arena_bytes = arena_bytes_at(option.dials);
    if (option.bytes() >= to_beat) continue;
    if (!options.empty() && options.back().time_ns == option.time_ns) options.pop_back();
    options.push_back(option);
  }
  std::ranges::reverse(options);
  return options;
}

// Of the two ladders' plans, those that would be chosen at their own size.
std::vector<Option> Planner::frontier() const {
  std::vector<Option> resident = frontier_of_ladder(false);
  if (!prices_.can_stream()) return resident;
  const std::vector<Option> streaming = frontier_of_ladder(true);
  std::vector<Option> options;
  std::ranges::merge(resident, streaming, std::back_inserter(options), {}, &Option::bytes, &Option::bytes);
  std::erase_if(options, [&](const Option& option) {
    const std::optional<Option> rival = last_within(streaming, option.bytes());
    const bool streams = rival && is_worth_streaming(rival->time_ns, last_within(resident, option.bytes()));
    return streams != option.dials.streams;
  });
  return options;
}

}  // namespace thimble::plan
