#include "vision/average_precision.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "base/arithmetic.h"

namespace thimble::vision {
namespace {

constexpr int kThresholds = 10;
constexpr int kRecallLevels = 101;
constexpr int kMostPredictionsOfAClass = 100;

double overlap_threshold(int index) { return 0.5 + 0.05 * index; }
double recall_level(int index) { return index * 0.01; }

// For a crowd it is the share of the prediction that lies inside.
double overlap(const Box& predicted, const TrueBox& truth) {
  const double shared = shared_area(predicted, truth.box);
  if (shared == 0) return 0;
  return shared / (truth.is_crowd ? predicted.area() : double{predicted.area()} + truth.box.area() - shared);
}

}  // namespace

// A deque's blocks and their headers take an eighth more at most.
std::size_t PrecisionTally::memory_bytes(std::size_t predictions) {
  return predictions * (sizeof(Outcome) + sizeof(Outcome) / 8);
}

void PrecisionTally::add_picture(std::span<const Detection> predictions, std::span<const TrueBox> truth) {
  add_picture(predictions, truth, [&](std::size_t index, const TrueBox& each) {
    const Detection& found = predictions[index];
    return overlap({found.x1, found.y1, found.x2, found.y2}, each);
  });
}

void PrecisionTally::add_picture(std::span<const Detection> predictions, std::span<const TrueBox> truth,
                                 Overlap overlap_of) {
  for (const TrueBox& each : truth) {
    if (!each.is_crowd) ++instances_[each.class_index];
  }
  std::map<int, int> ranked;
  std::vector<std::uint16_t> taken(truth.size());  // A bit for each threshold.
  for (const Detection& found : predictions) {
    if (++ranked[found.class_index] > kMostPredictionsOfAClass) continue;
    Outcome outcome{found.class_index, found.score, checked_cast<std::uint32_t>(outcomes_.size())};
    std::array<std::size_t, kThresholds> best{};
    std::array<double, kThresholds> best_overlap{};
    for (std::size_t i = 0; i < truth.size(); ++i) {
      if (truth[i].class_index != found.class_index) continue;
      const double share = overlap_of(&found - predictions.data(), truth[i]);
      for (int t = 0; t < kThresholds && share >= overlap_threshold(t); ++t) {
        if (truth[i].is_crowd) {
          outcome.hits_crowd |= 1U << t;
        } else if ((taken[i] >> t & 1U) == 0 && share >= best_overlap[t]) {
          outcome.hits_object |= 1U << t;
          best[t] = i;
          best_overlap[t] = share;
        }
      }
    }
    for (int t = 0; t < kThresholds; ++t) {
      if ((outcome.hits_object >> t & 1U) != 0) taken[best[t]] |= 1U << t;
    }
    outcomes_.push_back(outcome);
  }
}

double PrecisionTally::average_precision(const Outcomes::const_iterator& first, const Outcomes::const_iterator& last,
                                         int threshold, std::size_t instances) {
  // Precision peaks only where a prediction is right. Each peak is noted at the highest level of recall that it
  // reaches.
  std::array<double, kRecallLevels> best{};
  double right = 0;
  double counted = 0;
  int level = 0;
  for (auto outcome = first; outcome != last; ++outcome) {
    if ((outcome->hits_object >> threshold & 1U) == 0) {
      counted += (outcome->hits_crowd >> threshold & 1U) == 0 ? 1 : 0;
      continue;
    }
    const double recall = ++right / static_cast<double>(instances);
    while (level + 1 < kRecallLevels && recall_level(level + 1) <= recall) ++level;
    best[level] = std::max(best[level], right / ++counted);
  }
  for (level = kRecallLevels - 1; level > 0; --level) best[level - 1] = std::max(best[level - 1], best[level]);
  return std::accumulate(best.begin(), best.end(), 0.0) / kRecallLevels;
}

std::vector<ClassPrecision> PrecisionTally::finish() {
  std::ranges::sort(outcomes_, {},
                    [](const Outcome& each) { return std::tuple(each.class_index, -each.score, each.order); });
  std::vector<ClassPrecision> classes;
  for (const auto& [class_index, instances] : instances_) {
    const auto own = std::ranges::equal_range(outcomes_, class_index, {}, &Outcome::class_index);
    ClassPrecision& result = classes.emplace_back(ClassPrecision{class_index, instances});
    for (int t = 0; t < kThresholds; ++t) {
      const double precision = average_precision(own.begin(), own.end(), t, instances);
      if (t == 0) result.at_half = precision;
      result.over_all += precision;
    }
    result.over_all /= kThresholds;
  }
  return classes;
}

}  // namespace thimble::vision
