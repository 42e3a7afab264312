// A window that slides over an image: what a convolution or a pool is to compute, whoever computes it.
#pragma once

#include "conv/view.h"
#include "conv/weights.h"

namespace thimble::conv {

struct Axis {
  int stride = 1;
  int dilation = 1;
  int pad = 0;  // Before the first pixel. The padding after the last follows from the output's size.
};

struct Problem {
  View input;
  View output;
  Filters filters;
  Axis y;
  Axis x;
};

}  // namespace thimble::conv
