// The launches that take a head's predictions to final boxes. Every count stays on the device, so which launches are
// made never depends on the data.
#pragma once

#include "cuda/frames/launcher.h"

namespace thimble {
namespace cuda {

// A prediction has one slot, or one for each class if every class can make a candidate.
constexpr std::int64_t kMostSlots = std::int64_t{1} << 28;

struct Selection {
  int predictions = 0;
  ScoreRule rule;
  int most_candidates = 0;
  int most_survivors = 0;
  float iou = 0;
  bool across_classes = false;

  std::int64_t slots() const { return std::int64_t{predictions} * rule.slots_each(); }
  int candidate_room() const { return static_cast<int>(least<std::int64_t>(slots(), most_candidates)); }
  int survivor_room() const { return least(candidate_room(), most_survivors); }
};

// The workspace may start at any address.
std::size_t postprocess_bytes(Launcher& launcher, const Selection& selection);

void postprocess(Launcher& launcher, const Selection& selection, const Predictions& predictions, void* workspace,
                 Box* survivors, std::int32_t* survivor_count);

}  // namespace cuda
}  // namespace thimble
