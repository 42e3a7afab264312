#include "convlib/geometry.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "base/arithmetic.h"

namespace thimble {
namespace {

// Leaves room for rounding up to tiles and panels in an int.
constexpr std::int64_t kMostCount = std::int64_t{1} << 30;
constexpr int kMostExtent = 1 << 24;

void check_field(const char* name, int value, int least) {
  if (value < least || value > kMostExtent) {
    fail("a convolution's {} must be from {} to {}, not {}", name, least, kMostExtent, value);
  }
}

int count(const char* what, std::initializer_list<int> factors) {
  std::int64_t product = 1;
  for (const int factor : factors) {
    product *= factor;
    if (product > kMostCount) fail("the convolution is too large: it has more than {} {}", kMostCount, what);
  }
  return static_cast<int>(product);
}

void check_fields(const ConvShape& shape) {
  check_field("batch", shape.batch, 1);
  check_field("height", shape.height, 1);
  check_field("width", shape.width, 1);
  check_field("channels", shape.channels, 1);
  check_field("filters", shape.filters, 1);
  check_field("kernel_height", shape.kernel_height, 1);
  check_field("kernel_width", shape.kernel_width, 1);
  check_field("stride_y", shape.stride_y, 1);
  check_field("stride_x", shape.stride_x, 1);
  check_field("pad_top", shape.pad_top, 0);
  check_field("pad_left", shape.pad_left, 0);
  check_field("pad_bottom", shape.pad_bottom, 0);
  check_field("pad_right", shape.pad_right, 0);
}

}  // namespace

namespace convlib {

Geometry::Geometry(const ConvShape& shape) : ConvShape(shape) {
  check_fields(shape);
  padded_height = pad_top + height + pad_bottom;
  padded_width = pad_left + width + pad_right;
  if (kernel_height > padded_height || kernel_width > padded_width) {
    fail("the {} x {} kernel is larger than the input, which is {} x {} with its padding", kernel_height, kernel_width,
         padded_height, padded_width);
  }
  count("input pixels", {batch, padded_height, padded_width});
  out_height = (padded_height - kernel_height) / stride_y + 1;
  out_width = (padded_width - kernel_width) / stride_x + 1;
  pixels = batch * out_height * out_width;
  depth = count("weights in a filter", {kernel_height, kernel_width, channels});
}

const float* Geometry::padded_pixel(const float* input, int image, int y, int x) const {
  y -= pad_top;
  x -= pad_left;
  if (y < 0 || y >= height || x < 0 || x >= width) return nullptr;
  return input + static_cast<std::ptrdiff_t>((image * height + y) * width + x) * channels;
}

void Geometry::copy_run(const float* input, int image, int y, int x, float* to) const {
  const int begin = std::clamp(pad_left - x, 0, kernel_width);
  const int end = std::clamp(pad_left + width - x, begin, kernel_width);
  const float* from = padded_pixel(input, image, y, x + begin);
  if (from == nullptr || end - begin < kernel_width) std::fill_n(to, kernel_width * channels, 0.0F);
  if (from != nullptr) std::copy_n(from, (end - begin) * channels, to + begin * channels);
}

}  // namespace convlib

int ConvShape::output_height() const { return convlib::Geometry(*this).out_height; }

int ConvShape::output_width() const { return convlib::Geometry(*this).out_width; }

std::size_t ConvShape::input_floats() const {
  const convlib::Geometry checked(*this);
  return static_cast<std::size_t>(checked.batch) * checked.height * checked.width * checked.channels;
}

std::size_t ConvShape::weight_floats() const {
  return static_cast<std::size_t>(convlib::Geometry(*this).depth) * filters;
}

std::size_t ConvShape::output_floats() const { return convlib::Geometry(*this).output_size(); }

}  // namespace thimble
