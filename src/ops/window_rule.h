// window.h for use inside a run, where nothing may be allocated.
#pragma once

#include <array>
#include <cstdint>

#include "ops/window.h"

namespace thimble::ops {

// Always depth, height and width: a window of fewer axes has leading axes of size 1.
struct Window {
  static constexpr int kAxes = 3;

  std::array<WindowAxis, kAxes> axes;
  int rank = 0;

  std::int64_t input_count() const;
  std::int64_t output_count() const;
  std::int64_t tap_count() const;
  graph::Shape output_shape(std::int64_t batch, std::int64_t channels) const;
};

// `weights` is null for a pool.
Window resolve_window(const graph::Node& node, const graph::Shape& input, const graph::Shape* weights);

// For ConvTranspose, where input position i and tap k reach output position i * stride + k * dilation - pad_begin.
Window resolve_transposed_window(const graph::Node& node, const graph::Shape& input, const graph::Shape& weights);

struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// Those i below `count` for which 0 <= origin + i * step < limit. `step` is positive.
Span steps_inside(std::int64_t origin, std::int64_t step, std::int64_t count, std::int64_t limit);

}  // namespace thimble::ops
