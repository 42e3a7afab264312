// A frame's brightness in a few thousand cells. Each is the mean of a sample of its pixels, which removes most of a
// sensor's noise and takes the same time at any resolution.
#pragma once

#include <span>

#include "video/frame.h"

namespace thimble::streams {

inline constexpr int kMostGridCells = 3600;

// The columns and rows of an upright frame's grid: 80 x 45 for 1080p. Cells are about square, of 8 pixels or more.
vision::Size luma_grid_size(vision::Size frame);

// Writes the cells of the upright frame row by row, from 0 to 255 at any depth. `frame` is in the host's memory.
void read_luma_grid(const video::Frame& frame, std::span<float> cells);

}  // namespace thimble::streams
