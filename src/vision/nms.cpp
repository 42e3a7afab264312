#include "vision/nms.h"

#include <algorithm>

namespace thimble::vision {
namespace {

float area(const Candidate& box) { return (box.x2 - box.x1) * (box.y2 - box.y1); }

}  // namespace

float intersection_over_union(const Candidate& a, const Candidate& b) noexcept {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  if (width <= 0 || height <= 0) return 0;
  const float intersection = width * height;
  // Rounding must not take two equal boxes above a threshold of 1.
  return std::min(intersection / (area(a) + area(b) - intersection), 1.0F);
}

// Each candidate meets only the survivors before it, so the work is at most candidates x max_detections.
std::span<Candidate> suppress(CandidateList& candidates, const NmsOptions& options) noexcept {
  const std::span<Candidate> boxes = candidates.sorted();
  std::size_t kept = 0;
  for (const Candidate& box : boxes) {
    if (kept == options.max_detections) break;
    const auto suppresses = [&](const Candidate& better) {
      return (options.across_classes || better.class_index == box.class_index) &&
             intersection_over_union(better, box) > options.iou_threshold;
    };
    if (std::ranges::none_of(boxes.first(kept), suppresses)) boxes[kept++] = box;
  }
  return boxes.first(kept);
}

}  // namespace thimble::vision
