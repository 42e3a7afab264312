// Sampling a picture at computed positions: GridSample and RoiAlign, and AffineGrid, which computes such positions.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"
#include "ops/resize_rule.h"

namespace thimble::ops {
namespace {

// The input positions along one axis that a sample mixes.
struct SampleTaps {
  std::array<std::int64_t, 4> index{};
  std::array<float, 4> weight{};
  int count = 0;

  void add(std::int64_t position, double share) {
    index[count] = position;
    weight[count++] = static_cast<float>(share);
  }
};

struct GridRule {
  enum class Filter { linear, nearest, cubic };
  enum class Border { zeros, clamp, reflect };

  explicit GridRule(const Call& call)
      : filter(static_cast<Filter>(choice(call.node, "mode", "linear nearest cubic"))),
        border(static_cast<Border>(choice(call.node, "padding_mode", "zeros border reflection"))),
        aligns_corners(call.flag("align_corners")) {}

  double brought_inside(double x, std::int64_t extent) const {
    const auto last = static_cast<double>(extent - 1);
    const double margin = aligns_corners ? 0 : 0.5;
    const double span = last + 2 * margin;
    if (border == Border::reflect && span > 0) {
      x = span - std::abs(std::fmod(std::abs(x + margin), 2 * span) - span) - margin;
    }
    return border == Border::zeros ? x : std::clamp(x, 0.0, last);
  }

  SampleTaps taps_at(float coordinate, std::int64_t extent) const {
    const auto size = static_cast<float>(extent);
    double x = aligns_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    SampleTaps taps;
    if (!std::isfinite(x)) return taps;
    if (filter != Filter::cubic) x = brought_inside(x, extent);
    const int count = filter == Filter::nearest ? 1 : filter == Filter::linear ? 2 : 4;
    const double first = count == 1 ? std::nearbyint(x) : std::floor(x) - (count == 4 ? 1 : 0);
    for (int i = 0; i < count; ++i) {
      const double position = count == 4 ? brought_inside(first + i, extent) : first + i;
      if (position < 0 || position >= static_cast<double>(extent)) continue;
      const double distance = std::abs(first + i - x);
      taps.add(static_cast<std::int64_t>(position), count == 1   ? 1
                                                    : count == 2 ? 1 - distance
                                                                 : cubic_weight(distance, -0.75));
    }
    return taps;
  }

  Filter filter;
  Border border;
  bool aligns_corners;
};

void infer_grid(Call& call) {
  for (const std::size_t index : {0, 1}) {
    call.require_type(index, DataType::float32);
    call.require_rank(index, 3, 5);
  }
  const GridRule rule(call);
  const Shape& input = call.input().shape;
  const Shape& grid = call.input(1).shape;
  const int rank = input.rank();
  if (grid.rank() != rank || !call.agree(grid[0], input[0]) || !call.agree(grid[rank - 1], rank - 2) ||
      product(input, 2, rank) == 0) {
    fail("a grid of {} does not suit an input of {}", grid.to_string(), input.to_string());
  }
  call.set_output(DataType::float32, joined({grid[0], input[1]}, sub_shape(grid, 1, rank - 1)));
}

// Writes one point's value in every channel.
void sample_point(const Call& call, const GridRule& rule, const AxisSplit& to, std::int64_t point) {
  const Shape& shape = call.input().shape;
  const int spatial_axes = shape.rank() - 2;
  std::array<std::int64_t, 64> offsets;  // Four taps in each of three axes.
  std::array<float, 64> weights;
  offsets[0] = 0;
  weights[0] = 1;
  int count = 1;
  std::int64_t plane_size = 1;
  for (int i = 0; i < spatial_axes; ++i) {
    const std::int64_t extent = shape[shape.rank() - 1 - i];
    const SampleTaps taps = rule.taps_at(floats_of(call.input(1))[point * spatial_axes + i], extent);
    for (int tap = count * taps.count - 1; tap >= 0; --tap) {
      offsets[tap] = offsets[tap % count] + taps.index[tap / count] * plane_size;
      weights[tap] = weights[tap % count] * taps.weight[tap / count];
    }
    count *= taps.count;
    plane_size *= extent;
  }
  const float* plane = floats_of(call.input()) + point / to.inner * to.length * plane_size;
  float* out = floats_of(call.output()) + to.start_of(point);
  for (std::int64_t channel = 0; channel < to.length; ++channel, plane += plane_size) {
    float sum = 0;
    for (int tap = 0; tap < count; ++tap) sum += weights[tap] * plane[offsets[tap]];
    out[channel * to.inner] = sum;
  }
}

void run_grid(const Call& call) {
  const GridRule rule(call);
  const AxisSplit to(call.output().shape, 1);
  parallel_for(call.pool(), to.lines(), 4 * to.length + 32, [&](std::int64_t begin, std::int64_t end, int) {
    for (std::int64_t point = begin; point < end; ++point) sample_point(call, rule, to, point);
  });
}

void infer_affine(Call& call) {
  call.require_type(0, DataType::float32);
  const Shape size = integer_list(call.input(1));
  const Shape& theta = call.input().shape;
  const int axes = size.rank() - 2;
  if ((axes != 2 && axes != 3) || theta.rank() != 3 || !call.agree(theta[0], size[0]) || !call.agree(theta[1], axes) ||
      !call.agree(theta[2], axes + 1)) {
    fail("matrices of {} do not suit a size of {}", theta.to_string(), size.to_string());
  }
  Shape shape = joined({size[0]}, sub_shape(size, 2, size.rank()));
  shape.push_back(axes);
  call.set_output(DataType::float32, shape);
}

// Each point is theta (x, y, 1) or theta (x, y, z, 1), where the picture spans -1 to 1 along each axis.
void run_affine(const Call& call) {
  const Shape& shape = call.output().shape;
  const int axes = shape.rank() - 2;
  const std::int64_t width = shape[axes];
  const bool aligns_corners = call.flag("align_corners");
  const auto step_of = [&](std::int64_t extent) {
    return 2 / static_cast<double>(aligns_corners ? std::max<std::int64_t>(extent - 1, 1) : extent);
  };
  const auto place_of = [&](std::int64_t index, std::int64_t extent) {
    return (static_cast<double>(index) + (aligns_corners ? 0 : 0.5)) * step_of(extent) - 1;
  };
  const double left = place_of(0, width);
  const double across = step_of(width);
  const std::int64_t rows_each = product(shape, 1, axes);
  parallel_for(call.pool(), shape[0] * rows_each, width * axes, [&](std::int64_t row, std::int64_t end, int) {
    for (; row < end; ++row) {
      const float* theta = floats_of(call.input()) + row / rows_each * axes * (axes + 1);
      const double y = place_of(row % shape[axes - 1], shape[axes - 1]);
      const double z = axes == 3 ? place_of(row / shape[2] % shape[1], shape[1]) : 0;
      std::array<double, 3> first{};
      std::array<double, 3> step{};
      for (int axis = 0; axis < axes; ++axis, theta += axes + 1) {
        first[axis] = theta[0] * left + theta[1] * y + (axes == 3 ? theta[2] * z : 0) + theta[axes];
        step[axis] = theta[0] * across;
      }
      ramp_row(floats_of(call.output()) + row * width * axes, axes, first.data(), step.data(),
               static_cast<std::int32_t>(width));
    }
  });
}

constexpr std::int64_t kMaxSamplesPerBin = 1024;  // Along each axis.

// One axis of a region of interest, divided into bins of evenly spaced samples.
struct Bins {
  Bins(const Call& call, const float* region, int axis)
      : extent(call.input().shape[3 - axis]), samples(call.node.integer("sampling_ratio", 0)) {
    const bool is_legacy = choice(call.node, "coordinate_transformation_mode", "half_pixel output_half_pixel") == 1;
    const float scale = call.node.real("spatial_scale", 1);
    const float length = region[axis + 2] * scale - region[axis] * scale;
    start = region[axis] * scale - (is_legacy ? 0.0F : 0.5F);
    size = (is_legacy ? std::max(length, 1.0F) : length) / static_cast<float>(call.output().shape[3 - axis]);
    if (samples < 0 || samples > kMaxSamplesPerBin || (samples == 0 && !(size <= kMaxSamplesPerBin))) {
      fail("a bin would have more than {} samples a side, which is the limit", kMaxSamplesPerBin);
    }
    if (samples == 0 && size > 0) samples = static_cast<std::int64_t>(std::ceil(size));
  }

  SampleTaps taps_at(std::int64_t bin, std::int64_t sample) const {
    const float x =
        start + size * (static_cast<float>(bin) + (static_cast<float>(sample) + 0.5F) / static_cast<float>(samples));
    SampleTaps taps;
    if (!(x >= -1 && x <= static_cast<float>(extent))) return taps;
    const double inside = std::clamp<double>(x, 0, static_cast<double>(extent - 1));
    const auto low = static_cast<std::int64_t>(inside);
    taps.add(low, 1 - (inside - std::floor(inside)));
    taps.add(std::min(low + 1, extent - 1), inside - std::floor(inside));
    return taps;
  }

  std::int64_t extent;
  std::int64_t samples;
  float start;
  float size;
};

// ONNX's "max" takes the greatest weighted corner, not the greatest sample.
float pool_bin(const float* plane, const Bins& rows, const Bins& columns, std::int64_t y, std::int64_t x, bool by_max) {
  const std::int64_t samples = rows.samples * columns.samples;
  if (samples == 0) return 0;
  float sum = 0;
  float most = -std::numeric_limits<float>::infinity();
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const SampleTaps down = rows.taps_at(y, sample / columns.samples);
    const SampleTaps across = columns.taps_at(x, sample % columns.samples);
    if (down.count * across.count == 0) most = std::max(most, 0.0F);
    for (int tap = 0; tap < down.count * across.count; ++tap) {
      const float corner = down.weight[tap / 2] * across.weight[tap % 2] *
                           plane[down.index[tap / 2] * columns.extent + across.index[tap % 2]];
      sum += corner;
      most = std::max(most, corner);
    }
  }
  return by_max ? most : sum / static_cast<float>(samples);
}

bool pools_by_max(const Call& call) { return choice(call.node, "mode", "avg max") == 1; }

void infer_regions(Call& call) {
  for (const std::size_t index : {0, 1}) call.require_type(index, DataType::float32);
  call.require_rank(0, 4, 4);
  call.require_rank(1, 2, 2);
  pools_by_max(call);
  const Shape& input = call.input().shape;
  const Shape& regions = call.input(1).shape;
  if (!call.agree(regions[1], 4) || !call.agree(count_of(call.input(2)), regions[0]) || input[2] * input[3] == 0) {
    fail("regions of {} do not suit its other inputs", regions.to_string());
  }
  call.set_output(DataType::float32,
                  {regions[0], input[1], call.node.integer("output_height", 1), call.node.integer("output_width", 1)});
}

void run_regions(const Call& call) {
  const Shape& input = call.input().shape;
  const Shape& shape = call.output().shape;
  const std::int64_t bins = shape[2] * shape[3];
  const bool by_max = pools_by_max(call);
  for (std::int64_t region = 0; region < shape[0]; ++region) {
    const std::int64_t picture = integer_at(call.input(2), region);
    if (picture < 0 || picture >= input[0]) fail("the index {} is outside a batch of {}", picture, input[0]);
    const Bins columns(call, floats_of(call.input(1)) + 4 * region, 0);
    const Bins rows(call, floats_of(call.input(1)) + 4 * region, 1);
    float* out = floats_of(call.output()) + region * shape[1] * bins;
    parallel_for(call.pool(), shape[1] * bins, 32, [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t i = begin; i < end; ++i) {
        const float* plane = floats_of(call.input()) + (picture * input[1] + i / bins) * input[2] * input[3];
        out[i] = pool_bin(plane, rows, columns, i % bins / shape[3], i % shape[3], by_max);
      }
    });
  }
}

}  // namespace

Definition define_sample(Op op) {
  if (op == Op::AffineGrid)
    return {.infer = infer_affine, .run = run_affine, .tuned = true, .size_operands = operand(1)};
  return op == Op::GridSample ? Definition{infer_grid, run_grid} : Definition{infer_regions, run_regions};
}

}  // namespace thimble::ops
