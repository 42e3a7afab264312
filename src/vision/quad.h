// The four corners of something flat that is seen in perspective, such as a licence plate.
#pragma once

#include <array>

#include "thimble/shapes.h"
#include "vision/box.h"
#include "vision/crops.h"

namespace thimble::vision {

// Clockwise from the top left, as the thing is read.
using Quad = std::array<Point, 4>;

Quad corners_of(const Box& box);
Box box_around(const Quad& quad);

// Networks list corners in any order. Of the four sides, the top is the one that leaves the thing least turned.
Quad in_reading_order(Quad points);

// Whether the quad is convex, and could be the outline of what `box` encloses.
bool is_outline_of(const Quad& quad, const Box& box);

// The projective map that takes the unit square to a convex quad.
class Perspective {
 public:
  explicit Perspective(const Quad& quad);

  Point operator()(float across, float down) const;

  // The quad with a margin around it, which is measured on the thing itself.
  Quad widened(Margin margin) const;

 private:
  struct Linear {
    float across = 0;
    float down = 0;
    float constant = 0;

    float at(float u, float v) const { return across * u + down * v + constant; }
  };

  Linear x_;
  Linear y_;
  Linear depth_;
};

}  // namespace thimble::vision
