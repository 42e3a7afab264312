// What an image stage computes, its epilogue aside, for a back end that runs the same program in its own way.
#pragma once

#include <span>

#include "ops/banded/image_stage.h"

namespace thimble::ops {

// The operands are those of the make_...() functions in image_stage.h, and live as long as the stage.
class StageVisitor {
 public:
  virtual ~StageVisitor() = default;

  virtual void picture(const Normalisation& /*normalisation*/) {}
  // `clamp` may be null. It comes after the bias and before the epilogue.
  virtual void convolution(const conv::Problem& /*problem*/, std::span<const float> /*bias*/,
                           const kernels::Clamp* /*clamp*/) {}
  virtual void pool(const conv::Problem& /*problem*/, const Pooling& /*pooling*/) {}
  virtual void copy(const conv::View& /*input*/) {}
  virtual void pad(const conv::View& /*input*/, int /*top*/, int /*left*/, Border /*border*/, float /*value*/) {}
  virtual void resample(const conv::View& /*input*/, std::span<const kernels::Between> /*rows*/,
                        std::span<const kernels::Between> /*columns*/) {}
};

}  // namespace thimble::ops
