// How well a predicted mask, set of key points or rotated box agrees with a labelled one, from 0 to 1. These take the
// place of the boxes' overlap in average_precision.h.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "vision/shapes.h"

namespace thimble::vision {

// A label, in pixels. It has the parts that its data set gives.
struct TrueShape {
  std::vector<std::vector<Point>> polygons;  // A mask is their union, and a rotated box the one of four corners.
  Mask mask;
  std::vector<KeyPoint> key_points;  // One that is not labelled has a score of 0.
  float area = 0;                    // Of the object, for key points. 0 if it is not known.

  bool has(Shapes::Kind kind) const;
};

// Pixels that follow each other, counted column by column.
struct PixelRun {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
using PixelRuns = std::vector<PixelRun>;

PixelRuns runs_of(std::span<const std::uint32_t> counts);
// A polygon has the pixels whose centres are inside it. Throws if a mask is of another size.
PixelRuns runs_of(const TrueShape& shape, Size picture);

// For a crowd it is the share of the prediction that lies inside.
double mask_overlap(const PixelRuns& predicted, const PixelRuns& truth, bool is_crowd);

// COCO's object key point similarity: the mean, over the labelled points, of a Gaussian of each one's error, whose
// width grows with the object. Without an area, that is reckoned from `box`.
double key_point_similarity(std::span<const KeyPoint> predicted, const TrueShape& truth, const Box& box);

// gaussian_overlap() of two rectangles, each by its four corners in order.
double corner_overlap(std::span<const Point> predicted, std::span<const Point> truth);

}  // namespace thimble::vision
