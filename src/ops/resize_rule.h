// Where Resize's output positions fall in its input.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "ops/call.h"

namespace thimble::ops {

class ResizeRule {
 public:
  enum class Filter { nearest, linear, cubic };

  // Checks the node.
  explicit ResizeRule(const Call& call);

  Filter filter() const { return filter_; }
  const Shape& output_shape() const { return output_; }
  double scale(int axis) const { return axes_[axis].scale; }

  // False if the axis is copied as it is.
  bool changes(int axis) const;

  // Nothing where a crop reaches outside the input.
  std::optional<double> source_of(int axis, std::int64_t position) const;
  std::int64_t nearest_to(int axis, double source) const;

 private:
  enum class Mapping { half_pixel, symmetric, pytorch, align_corners, asymmetric, tf_half_pixel, crop };
  enum class Rounding { prefer_floor, prefer_ceil, floor, ceil };

  struct Axis {
    double scale = 1;
    double length = 0;  // The output's, before it is made whole.
    double crop_begin = 0;
    double crop_end = 1;
  };

  void apply_scales(const TensorRef& scales, const Shape& axes);
  void apply_sizes(const Call& call, const Shape& axes);
  void set_scale(int axis, double scale, double length, double extent);

  Filter filter_;
  Mapping mapping_;
  Rounding rounding_;
  Shape input_;
  Shape output_;
  std::array<Axis, Shape::kMaxRank> axes_;
};

// The weight of a sample at `distance` in Keys' cubic convolution with the coefficient `a`.
double cubic_weight(double distance, double a);

}  // namespace thimble::ops
