// Greedy non-maximum suppression, with the comparisons that YOLOv5 and Ultralytics make.
#pragma once

#include <cstddef>
#include <span>

#include "vision/candidates.h"

namespace thimble::vision {

struct NmsOptions {
  float iou_threshold = 0.45F;  // A box goes if it overlaps a better one by more than this, so 1 keeps every box.
  std::size_t max_detections = 300;
  bool across_classes = false;  // Whether a box also suppresses those of other classes.
};

// The survivors, best first. They lie in the list's own memory until it is cleared. Allocates nothing.
std::span<Candidate> suppress(CandidateList& candidates, const NmsOptions& options) noexcept;

}  // namespace thimble::vision
