#include "vision/nms.h"

#include <algorithm>

namespace thimble::vision {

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
