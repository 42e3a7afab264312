#include "tasks/quantize/moments.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/arithmetic.h"
#include "ops/matrix.h"
#include "ops/window_rule.h"

namespace thimble::tasks::quantizer {
namespace {

// Steps of the golden ratio spread any run of them evenly, and fall in with no period that an image has.
std::int64_t spread_position(std::size_t index, std::int64_t positions) {
  const double fraction = std::fmod(static_cast<double>(index) * std::numbers::phi, 1);
  return std::min(static_cast<std::int64_t>(fraction * static_cast<double>(positions)), positions - 1);
}

}  // namespace

std::vector<Block> blocks_of(const Layer& layer) {
  const int rows = layer.rows / layer.groups;
  const int width = divide_up(layer.columns, divide_up(layer.columns, kMostBlockColumns));
  std::vector<Block> blocks;
  for (int row = 0; row < layer.rows; row += rows) {
    for (int column = 0; column < layer.columns; column += width)
      blocks.push_back({row, rows, column, std::min(width, layer.columns - column)});
  }
  return blocks;
}

Patches::Patches(const graph::Graph& shapes, const graph::Node& node, const Layer& layer, std::size_t most,
                 std::size_t turn)
    : layer_(layer) {
  const graph::Shape& input = shapes.tensor(layer.input).shape;
  // Any layer but a Conv reads one element of each channel. Vectors are images of one pixel.
  ops::WindowAxis y;
  ops::WindowAxis x;
  if (layer.kind == Layer::Kind::conv) {
    const ops::Window window = ops::resolve_window(node, input, &shapes.tensor(node.input(1)).shape);
    y = window.axes[1];
    x = window.axes[2];
  } else if (layer.kind == Layer::Kind::conv_transpose) {
    y.input = y.output = checked_cast<int>(input[2]);
    x.input = x.output = checked_cast<int>(input[3]);
  }
  channel_stride_ = std::ptrdiff_t{y.input} * x.input;
  const std::int64_t image_size = channel_stride_ * (layer.reads_image() ? input[1] : layer.columns);
  const std::int64_t positions = input.element_count() / image_size * y.output * x.output;
  count_ = std::min<std::size_t>(most, positions);
  offsets_.resize(count_ * layer.taps);
  std::vector<std::int64_t> chosen(count_);
  for (std::size_t i = 0; i < count_; ++i)
    chosen[i] = std::cmp_equal(count_, positions) ? std::int64_t(i) : spread_position(turn * count_ + i, positions);
  std::ranges::sort(chosen);
  for (std::size_t i = 0; i < count_; ++i) {
    const std::int64_t image = chosen[i] / x.output / y.output;
    for (int tap = 0; tap < layer.taps; ++tap) {
      const std::int64_t row =
          chosen[i] / x.output % y.output * y.stride - y.pad_begin + std::int64_t{tap / x.kernel} * y.dilation;
      const std::int64_t column =
          chosen[i] % x.output * x.stride - x.pad_begin + std::int64_t{tap % x.kernel} * x.dilation;
      const bool is_inside = row >= 0 && row < y.input && column >= 0 && column < x.input;
      offsets_[tap * count_ + i] = is_inside ? image * image_size + row * x.input + column : kPadding;
    }
  }
}

void Patches::gather(std::span<const float> input, int row, int column, float* out) const {
  const float* channel = input.data() + layer_.channel_at(row, column) * channel_stride_;
  const std::ptrdiff_t* offsets = &offsets_[column % layer_.taps * count_];
  for (std::size_t i = 0; i < count_; ++i) out[i] = offsets[i] == kPadding ? 0 : channel[offsets[i]];
}

Moments::Moments(const Block& block)
    : block_(block),
      shift_(block.columns),
      sums_(block.columns),
      products_(static_cast<std::size_t>(block.columns) * block.columns) {}

void Moments::add(const Patches& patches, std::span<const float> input) {
  const auto depth = static_cast<std::int64_t>(patches.count());
  const std::int64_t size = block_.columns;
  std::vector<float> values(size * depth);
  for (int column = 0; column < size; ++column) {
    const std::span<float> own(&values[column * depth], depth);
    patches.gather(input, block_.first_row, block_.first_column + column, own.data());
    const double sum = std::reduce(own.begin(), own.end(), 0.0);
    if (count_ == 0) shift_[column] = static_cast<float>(sum / static_cast<double>(depth));
    const float shift = shift_[column];
    sums_[column] += sum - static_cast<double>(depth) * shift;
    for (float& value : own) value -= shift;
  }
  count_ += depth;

  // The values times their transpose, in strips of columns that end at the diagonal.
  const kernels::KernelSet& simd = kernels::default_set();
  const std::int64_t strip = ops::columns_per_pass(simd);
  std::vector<float> packed(depth * strip);
  std::vector<float> product(size * strip);
  for (std::int64_t first = 0; first < size; first += strip) {
    const std::int64_t width = std::min(strip, size - first);
    const ops::RightMatrix columns{&values[first * depth], depth, width, 1, depth, &simd, packed.data()};
    columns.pack();
    columns.multiply(first + width, {values.data(), depth}, {product.data(), strip});
    for (std::int64_t row = 0; row < first + width; ++row) {
      for (std::int64_t i = 0; i < width; ++i) products_[row * size + first + i] += product[row * strip + i];
    }
  }
}

double Moments::covariance(int a, int b) const {
  const auto count = static_cast<double>(count_);
  const float product = products_[static_cast<std::size_t>(std::min(a, b)) * block_.columns + std::max(a, b)];
  return (product - sums_[a] * sums_[b] / count) / count;
}

}  // namespace thimble::tasks::quantizer
