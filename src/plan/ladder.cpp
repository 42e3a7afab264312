#include "plan/ladder.h"

#include <algorithm>
#include <cmath>

namespace thimble::plan {
namespace {

// Upgrades are ranked at a level with bands of a usual height.
constexpr int kRankingLevel = 8;
// Streamed blocks take turns in the same part of the arena, so a larger one is charged only a share of its growth.
constexpr std::size_t kStagesPerReadPlace = 4;

// From each way it goes on to the one that saves the most time for each further byte.
void add_upgrades(const Prices& prices, int stage, bool streams, std::vector<Upgrade>& upgrades) {
  const std::vector<Method>& methods = prices.workload().methods[stage];
  const double byte_ns = byte_price_ns(kRankingLevel, false);
  for (Upgrade last{stage, {0, streams}, 0, HUGE_VAL};;) {
    const std::size_t last_bytes = prices.kept_bytes(stage, last.way).value();
    const double last_ns = prices.time_ns(stage, last.way, byte_ns);
    Upgrade best{stage, last.way, 0, 0};
    const auto consider = [&](Way way) {
      const std::optional<std::size_t> bytes = prices.kept_bytes(stage, way);
      if (!bytes || *bytes < last_bytes) return;
      // A way that keeps no more weights is ranked by what it takes in the arena, which is paid once for all stages.
      const std::size_t arena_bytes =
          methods[way.method].workspace_bytes + prices.stage_plan(stage, way, byte_ns).read_bytes / kStagesPerReadPlace;
      const std::size_t price = *bytes > last_bytes ? *bytes - last_bytes : arena_bytes + 1;
      const double worth = (last_ns - prices.time_ns(stage, way, byte_ns)) / static_cast<double>(price);
      if (worth > best.ns_per_byte) best = {stage, way, *bytes - last_bytes, worth};
    };
    for (int method = 0; method < std::ssize(methods); ++method) {
      consider({method, false});
      if (last.way.streams) consider({method, true});
    }
    if (best.way == last.way) return;
    // A stage's upgrades must stay in their order when those of all stages are ranked.
    best.ns_per_byte = std::min(best.ns_per_byte, last.ns_per_byte);
    upgrades.push_back(last = best);
  }
}

}  // namespace

std::vector<Upgrade> rank_upgrades(const Prices& prices, bool streams) {
  std::vector<Upgrade> upgrades;
  for (int stage = 0; stage < prices.stage_count(); ++stage) add_upgrades(prices, stage, streams, upgrades);
  std::ranges::stable_sort(upgrades, std::greater(), &Upgrade::ns_per_byte);
  return upgrades;
}

}  // namespace thimble::plan
