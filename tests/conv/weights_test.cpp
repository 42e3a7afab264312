// `.thimble` files store these layouts, so the tests spell them out instead of asking packed_index().
#include "conv/weights.h"

#include <gtest/gtest.h>

#include <climits>
#include <cmath>
#include <vector>

#include "support/errors.h"
#include "support/guarded.h"

namespace thimble::conv {
namespace {

using testing::Guarded;

Guarded<float> pack(const Filters& filters, Layout layout, std::span<const float> plain) {
  Guarded<float> packed(packed_floats(filters, layout));
  for (int output = 0; output < filters.outputs; ++output) {
    pack_filter(filters, layout, output, &plain[output * filters.floats_each()], packed.data());
  }
  return packed;
}

template <class IndexOf>
void expect_layout(const Filters& filters, Layout layout, std::size_t floats, const IndexOf& index_of) {
  ASSERT_EQ(packed_floats(filters, layout), floats);
  std::vector<float> plain;
  std::vector<float> expected(floats);
  for (int output = 0; output < filters.outputs; ++output) {
    for (int input = 0; input < filters.inputs; ++input) {
      for (int tap = 0; tap < filters.taps(); ++tap) {
        plain.push_back(static_cast<float>(plain.size() + 1));
        const std::size_t index = index_of(output, input, tap);
        expected.at(index) = plain.back();
        ASSERT_EQ(packed_index(filters, layout, output, input, tap), index);
      }
    }
  }
  EXPECT_TRUE(std::ranges::equal(pack(filters, layout, plain), expected));
}

TEST(Weights, PlainStaysAsGiven) {
  expect_layout({5, 3, 2, 4}, Layout::plain, 120, [](int o, int i, int tap) { return (o * 3 + i) * 8 + tap; });
}

TEST(Weights, PanelsArePaddedWithZerosInEachGroup) {
  for (const int each : {1, 15, 16, 17, 33}) {
    const int panels = (each + 15) / 16;
    expect_layout({2 * each, 3, 2, 5, 2}, Layout::panels, 2 * panels * 10 * 3 * 16, [&](int o, int i, int tap) {
      return (((o / each * panels + o % each / 16) * 10 + tap) * 3 + i) * 16 + o % each % 16;
    });
  }
}

TEST(Weights, DepthwiseHasOutputsInnermost) {
  expect_layout({19, 1, 3, 2, 19}, Layout::depthwise, 114, [](int o, int /*i*/, int tap) { return tap * 19 + o; });
}

// Row p of G evaluates a polynomial of three coefficients at a point, and scales it. The last takes the highest one.
struct Point {
  double at;
  double scale;
};

void expect_winograd(Layout layout, const std::vector<Point>& points) {
  const int side = static_cast<int>(points.size()) + 1;
  const auto g = [&](int p, int k) {
    return p + 1 == side ? (k == 2 ? 1.0 : 0.0) : points[p].scale * std::pow(points[p].at, k);
  };
  const Filters filters{18, 3, 3, 3};
  const Guarded<float> plain = testing::Random(1).floats(18 * 27);
  const Guarded<float> packed = pack(filters, layout, plain);
  ASSERT_EQ(packed.size(), 32 * side * side * 3);
  for (int index = 0; index < static_cast<int>(packed.size()); ++index) {
    const int input = index / 16 % 3;
    const int position = index / 48 % (side * side);
    const int output = index / 48 / (side * side) * 16 + index % 16;
    double expected = 0;
    for (int tap = 0; output < filters.outputs && tap < 9; ++tap) {
      expected += g(position / side, tap / 3) * plain[(output * 3 + input) * 9 + tap] * g(position % side, tap % 3);
    }
    ASSERT_NEAR(packed[index], expected, 0x1p-24 * std::abs(expected) + 1e-15) << index;
  }
}

TEST(Weights, WinogradsAreTransformedAndRoundedOnce) {
  expect_winograd(Layout::winograd2, {{0, 1}, {1, 0.5}, {-1, 0.5}});
  expect_winograd(Layout::winograd4, {{0, 0.25}, {1, -1.0 / 6}, {-1, -1.0 / 6}, {2, 1.0 / 24}, {-2, 1.0 / 24}});
}

TEST(Weights, ASizeThatOverflowsIsAnError) {
  EXPECT_ERROR(packed_floats({INT_MAX, INT_MAX, INT_MAX, 3}, Layout::panels), "too large");
}

}  // namespace
}  // namespace thimble::conv
