#include "ops/resize_rule.h"

#include <algorithm>
#include <cmath>

namespace thimble::ops {
namespace {

constexpr std::size_t kCrop = 1;
constexpr std::size_t kScales = 2;
constexpr std::size_t kSizes = 3;

// Exporters write an empty tensor for an operand that they leave out.
std::int64_t list_length(const Call& call, std::size_t index) {
  return call.has_input(index) ? count_of(call.input(index)) : 0;
}

}  // namespace

ResizeRule::ResizeRule(const Call& call)
    : filter_(static_cast<Filter>(choice(call.node, "mode", "nearest linear cubic"))),
      mapping_(static_cast<Mapping>(choice(call.node, "coordinate_transformation_mode",
                                           "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                                           "asymmetric tf_half_pixel_for_nn tf_crop_and_resize"))),
      rounding_(
          static_cast<Rounding>(choice(call.node, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"))),
      input_(call.input().shape),
      output_(input_) {
  Shape axes = resolve_axes(Shape(call.node.integers("axes")), input_.rank());
  const bool all_axes = axes.rank() == 0;
  for (int axis = 0; axis < input_.rank(); ++axis) {
    if (all_axes) axes.push_back(axis);
    axes_[axis].length = static_cast<double>(input_[axis]);
  }

  const bool by_sizes = list_length(call, kSizes) != 0;
  const std::int64_t given = list_length(call, kSizes) + list_length(call, kScales);
  if (given != axes.rank() || given == 0 || (by_sizes && list_length(call, kScales) != 0)) {
    fail("it needs either {0} scales or {0} sizes", axes.rank());
  }
  by_sizes ? apply_sizes(call, axes) : apply_scales(call.input(kScales), axes);

  if (mapping_ != Mapping::crop) return;
  if (list_length(call, kCrop) != 2 * axes.rank()) fail("its roi needs {} numbers", 2 * axes.rank());
  if (call.input(kCrop).data == nullptr) return;  // While planning; the shape does not depend on it.
  for (int i = 0; i < axes.rank(); ++i) {
    axes_[axes[i]].crop_begin = real_at(call.input(kCrop), i);
    axes_[axes[i]].crop_end = real_at(call.input(kCrop), axes.rank() + i);
  }
}

void ResizeRule::set_scale(int axis, double scale, double length, double extent) {
  if (!(extent >= 0 && extent <= kMaxElements) || (input_[axis] == 0 && extent != 0)) {
    fail("cannot resize an axis of {} to {}", input_[axis], extent);
  }
  axes_[axis].scale = scale;
  axes_[axis].length = length;
  output_[axis] = static_cast<std::int64_t>(extent);
}

void ResizeRule::apply_scales(const TensorRef& scales, const Shape& axes) {
  for (int i = 0; i < axes.rank(); ++i) {
    const auto axis = static_cast<int>(axes[i]);
    const double scale = real_at(scales, i);
    if (!(scale > 0)) fail("a scale is {}, and must be positive", scale);
    // In float, as the scale is: 0.7f is below 0.7, and yet 0.7 of 10 is 7.
    const double length = static_cast<float>(scale * static_cast<double>(input_[axis]));
    set_scale(axis, scale, length, std::floor(length));
  }
}

void ResizeRule::apply_sizes(const Call& call, const Shape& axes) {
  enum class Policy { stretch, not_larger, not_smaller };
  const auto policy =
      static_cast<Policy>(choice(call.node, "keep_aspect_ratio_policy", "stretch not_larger not_smaller"));
  double common = 0;
  for (int i = 0; i < axes.rank(); ++i) {
    const auto axis = static_cast<int>(axes[i]);
    const double size = real_at(call.input(kSizes), i);
    const double scale = input_[axis] == 0 ? 1 : size / static_cast<double>(input_[axis]);
    set_scale(axis, scale, size, size);
    if (i == 0 || (policy == Policy::not_larger ? scale < common : scale > common)) common = scale;
  }
  if (policy == Policy::stretch) return;
  for (const std::int64_t axis : axes) {
    const double length = common * static_cast<double>(input_[static_cast<int>(axis)]);
    set_scale(static_cast<int>(axis), common, length, std::floor(length + 0.5));
  }
}

bool ResizeRule::changes(int axis) const {
  const Axis& own = axes_[axis];
  return own.scale != 1 || own.crop_begin != 0 || own.crop_end != 1;
}

std::optional<double> ResizeRule::source_of(int axis, std::int64_t position) const {
  const Axis& own = axes_[axis];
  const auto x = static_cast<double>(position);
  const auto input = static_cast<double>(input_[axis]);
  const auto output = static_cast<double>(output_[axis]);
  const double centred = (x + 0.5) / own.scale - 0.5;
  const double fraction = output > 1 ? x / (own.length - 1) : 0;
  switch (mapping_) {
    case Mapping::half_pixel:
      return centred;
    case Mapping::symmetric:
      return centred + input / 2 * (1 - output / own.length);
    case Mapping::pytorch:
      return output > 1 ? centred : 0;
    case Mapping::align_corners:
      return output > 1 ? x * (input - 1) / (output - 1) : 0;
    case Mapping::asymmetric:
      return x / own.scale;
    case Mapping::tf_half_pixel:
      return (x + 0.5) / own.scale;
    default:
      const double share = own.crop_begin + (own.crop_end - own.crop_begin) * (output > 1 ? fraction : 0.5);
      const double source = static_cast<float>(share * (input - 1));
      return source >= 0 && source <= input - 1 ? std::optional(source) : std::nullopt;
  }
}

std::int64_t ResizeRule::nearest_to(int axis, double source) const {
  // A position within a rounding error of a tie is on it.
  source = std::abs(source) < 1e-9 ? 0 : static_cast<float>(source);
  const double nearest = rounding_ == Rounding::prefer_floor  ? std::ceil(source - 0.5)
                         : rounding_ == Rounding::prefer_ceil ? std::floor(source + 0.5)
                         : rounding_ == Rounding::floor       ? std::floor(source)
                                                              : std::ceil(source);
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(nearest), 0, input_[axis] - 1);
}

double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((x - 5) * x + 8) * x * a - 4 * a : 0;
}

}  // namespace thimble::ops
