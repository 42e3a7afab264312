// Rotated boxes, and their suppression.
#pragma once

#include <array>
#include <span>

#include "thimble/shapes.h"
#include "vision/nms.h"

namespace thimble::vision {

struct TurnedBox {
  Box upright;      // Before it is turned about its centre.
  float angle = 0;  // Radians, from the x axis towards the y axis.

  // In Ultralytics' order: first the corner that `upright` has at x2, y2, and then the one at x2, y1.
  std::array<Point, 4> corners() const;
};

// ProbIoU (Llerena and others, 2021), by which these detectors are trained and suppressed: 1 less the Hellinger
// distance of two Gaussians that have the boxes' means and covariances. It is from 0 to 1.
float gaussian_overlap(const TurnedBox& a, const TurnedBox& b);

// As suppress(), for candidates whose one extra field is an angle. As in Ultralytics, a box goes if any better one
// overlaps it, even one that has gone itself.
std::span<Candidate> suppress_turned(CandidateList& candidates, const NmsOptions& options) noexcept;

}  // namespace thimble::vision
