#include "conv/weights.h"

#include "base/arithmetic.h"
#include "conv/narrow_weights.h"

namespace thimble::conv {
namespace {

using kernels::kPanel;

// The matrices G that go with the transforms in kernels/winograd-inl.h.
constexpr double kWinograd2[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
constexpr double kWinograd4[6][3] = {{1.0 / 4, 0, 0},
                                     {-1.0 / 6, -1.0 / 6, -1.0 / 6},
                                     {-1.0 / 6, 1.0 / 6, -1.0 / 6},
                                     {1.0 / 24, 1.0 / 12, 1.0 / 6},
                                     {1.0 / 24, -1.0 / 12, 1.0 / 6},
                                     {0, 0, 1}};

constexpr double kWinograd2Strided[5][3] = {{1, 0, 0}, {0, 1, 0}, {1, 0, 1}, {0, 1, 0}, {0, 0, 1}};

constexpr int kFoldedInputs = 2 * 2 * 3;

template <int kSide>
void transform_filter(const double (&g)[kSide][3], const float* filter, int inputs, float* packed) {
  const std::ptrdiff_t position_stride = std::ptrdiff_t{inputs} * kPanel;
  for (int input = 0; input < inputs; ++input, filter += 9, packed += kPanel) {
    for (int y = 0; y < kSide; ++y) {
      double row[3];
      for (int x = 0; x < 3; ++x) row[x] = g[y][0] * filter[x] + g[y][1] * filter[3 + x] + g[y][2] * filter[6 + x];
      for (int x = 0; x < kSide; ++x) {
        packed[(y * kSide + x) * position_stride] =
            static_cast<float>(g[x][0] * row[0] + g[x][1] * row[1] + g[x][2] * row[2]);
      }
    }
  }
}

}  // namespace

bool has_winograd_layout(const Filters& filters, Layout layout) {
  if (is_lossless(layout) || layout > Layout::winograd2_strided || filters.groups != 1) return false;
  if (layout == Layout::winograd4_folded) return filters.height == 6 && filters.width == 6 && filters.inputs == 3;
  return filters.height == 3 && filters.width == 3;
}

Filters transformed(Filters filters, Layout layout) {
  filters.height = filters.width = layout == Layout::winograd2 ? 4 : layout == Layout::winograd2_strided ? 5 : 6;
  if (layout == Layout::winograd4_folded) filters.inputs = kFoldedInputs;
  return filters;
}

std::size_t packed_floats(const Filters& filters, Layout layout) {
  if (!is_lossless(layout)) return packed_floats(transformed(filters, layout), Layout::panels);
  std::size_t floats = filters.outputs;
  if (layout == Layout::panels) floats = round_up<std::size_t>(filters.group_outputs(), kPanel) * filters.groups;
  for (const int extent : {filters.inputs, filters.height, filters.width}) floats = checked_multiply(floats, extent);
  return floats;
}

std::size_t packed_bytes(const Filters& filters, Layout layout, Encoding encoding) {
  if (encoding == Encoding::float32) return checked_multiply(packed_floats(filters, layout), sizeof(float));
  THIMBLE_CHECK(layout == Layout::panels);
  return NarrowPanels(filters, encoding).bytes();
}

std::size_t packed_index(const Filters& filters, Layout layout, int output, int input, int tap) {
  THIMBLE_CHECK(is_lossless(layout));
  const std::size_t inputs = filters.inputs;
  if (layout == Layout::plain) return (output * inputs + input) * filters.taps() + tap;
  if (layout == Layout::depthwise) return static_cast<std::size_t>(tap) * filters.outputs + output;
  const int in_group = output % filters.group_outputs();
  const std::size_t panel =
      output / filters.group_outputs() * divide_up(filters.group_outputs(), kPanel) + in_group / kPanel;
  return (panel * filters.floats_each() + tap * inputs + input) * kPanel + in_group % kPanel;
}

void pack_filter(const Filters& filters, Layout layout, int output, const float* filter, float* packed) {
  THIMBLE_CHECK(output >= 0 && output < filters.outputs);
  if (!is_lossless(layout)) {
    THIMBLE_CHECK(has_winograd_layout(filters, layout));
    packed += packed_index(transformed(filters, layout), Layout::panels, output, 0, 0);
    if (layout == Layout::winograd2) return transform_filter(kWinograd2, filter, filters.inputs, packed);
    if (layout == Layout::winograd4) return transform_filter(kWinograd4, filter, filters.inputs, packed);
    if (layout == Layout::winograd2_strided) return transform_filter(kWinograd2Strided, filter, filters.inputs, packed);
    float folded[2][2][3][3][3];  // The row and the column in a square, the colour, and the square's row and column.
    for (int colour = 0; colour < 3; ++colour) {
      for (int y = 0; y < 6; ++y) {
        for (int x = 0; x < 6; ++x) folded[y % 2][x % 2][colour][y / 2][x / 2] = *filter++;
      }
    }
    return transform_filter(kWinograd4, reinterpret_cast<const float*>(folded), kFoldedInputs, packed);
  }
  const std::size_t first = packed_index(filters, layout, output, 0, 0);
  const std::size_t input_step = packed_index(filters, layout, output, 1, 0) - first;
  const std::size_t tap_step = packed_index(filters, layout, output, 0, 1) - first;
  const std::size_t taps = filters.taps();
  for (std::size_t tap = 0; tap < taps; ++tap) {
    float* to = packed + first + tap * tap_step;
    for (std::size_t input = 0; input < static_cast<std::size_t>(filters.inputs); ++input) {
      to[input * input_step] = filter[input * taps + tap];
    }
  }
}

}  // namespace thimble::conv
