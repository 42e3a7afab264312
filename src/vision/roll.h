// Finds the corners of a plate of which a detector gave only the upright box.
//
// A plate's edges, the tops and bottoms of its characters, and the bumper around it are parallel. So when the picture's
// gradient across some direction is summed along that direction, the sums are large only at the plate's roll; at any
// other, each sum mixes rising and falling edges. The characters' upright strokes give the lean of its sides in the
// same way. With both directions known, only one parallelogram touches all four sides of the box. That is
// given a little larger than it is, since boxes are never exact.
#pragma once

#include "vision/straighten.h"

namespace thimble::vision {

// The most that estimate_corners() draws in `scratch`.
inline constexpr Size kRollScratchSize{80, 80};

// The patch must hold the box. A plate that is nearly level keeps the box's own corners.
Quad estimate_corners(const Patch& patch, const Box& box, StraightCrop& scratch);

}  // namespace thimble::vision
