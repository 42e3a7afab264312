#include "ops/window.h"

#include "base/arithmetic.h"
#include "ops/call.h"
#include "ops/window_rule.h"

namespace thimble::ops {
namespace {

// Sums of a few such numbers still fit in an int.
constexpr std::int64_t kMaxExtent = 1 << 28;

enum class AutoPad { none, valid, same_upper, same_lower };

int checked_extent(std::int64_t value, std::int64_t least, std::string_view what) {
  if (value < least || value > kMaxExtent) fail("{} is {}, and must be from {} to {}", what, value, least, kMaxExtent);
  return static_cast<int>(value);
}

// One entry of an attribute that holds `count` numbers of at least `least`, which is also their default.
int entry(const graph::Node& node, std::string_view key, int count, int index, int least) {
  const std::span<const std::int64_t> values = node.integers(key);
  if (values.empty()) return least;
  if (std::ssize(values) != count) fail("{} has {} numbers, and needs {}", key, values.size(), count);
  return checked_extent(values[index], least, key);
}

int reach_of(const WindowAxis& axis) {
  return checked_extent(std::int64_t{axis.kernel - 1} * axis.dilation + 1, 1, "the size of the dilated kernel");
}

AutoPad auto_pad_of(const graph::Node& node) {
  if (node.text("auto_pad", "").empty()) return AutoPad::none;
  return static_cast<AutoPad>(choice(node, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER"));
}

// Everything but the output sizes and automatic padding.
Window read_window(const graph::Node& node, const Shape& input, const Shape* weights) {
  Window window;
  const int rank = window.rank = input.rank() - 2;
  if (rank < 1 || rank > Window::kAxes) fail("its input is {}; 1 to 3 spatial axes are implemented", input.to_string());
  if (weights != nullptr && weights->rank() != input.rank()) {
    fail("weights of {} do not suit an input of {}", weights->to_string(), input.to_string());
  }
  const bool has_kernel_shape = !node.integers("kernel_shape").empty();
  if (weights == nullptr && !has_kernel_shape) fail("kernel_shape is missing");
  for (int index = 0; index < rank; ++index) {
    WindowAxis& axis = window.axes[Window::kAxes - rank + index];
    axis.input = checked_extent(input[2 + index], 1, "the size of an input axis");
    axis.kernel = has_kernel_shape ? entry(node, "kernel_shape", rank, index, 1)
                                   : checked_extent((*weights)[2 + index], 1, "the size of the kernel");
    if (weights != nullptr && axis.kernel != (*weights)[2 + index]) {
      fail("kernel_shape disagrees with weights of {}", weights->to_string());
    }
    checked_extent(window.tap_count(), 1, "the number of elements in the kernel");
    axis.stride = entry(node, "strides", rank, index, 1);
    axis.dilation = entry(node, "dilations", rank, index, 1);
    if (auto_pad_of(node) != AutoPad::none) continue;
    axis.pad_begin = entry(node, "pads", 2 * rank, index, 0);
    axis.pad_end = entry(node, "pads", 2 * rank, rank + index, 0);
  }
  return window;
}

void share_padding(WindowAxis& axis, int total, AutoPad auto_pad) {
  axis.pad_begin = auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

}  // namespace

std::int64_t Window::input_count() const { return std::int64_t{axes[0].input} * axes[1].input * axes[2].input; }
std::int64_t Window::output_count() const { return std::int64_t{axes[0].output} * axes[1].output * axes[2].output; }
std::int64_t Window::tap_count() const { return std::int64_t{axes[0].kernel} * axes[1].kernel * axes[2].kernel; }

Shape Window::output_shape(std::int64_t batch, std::int64_t channels) const {
  Shape shape{batch, channels};
  for (int index = kAxes - rank; index < kAxes; ++index) shape.push_back(axes[index].output);
  return shape;
}

Window resolve_window(const graph::Node& node, const Shape& input, const Shape* weights) {
  Window window = read_window(node, input, weights);
  const AutoPad auto_pad = auto_pad_of(node);
  const bool ceil_mode = weights == nullptr && node.integer("ceil_mode", 0) != 0;
  for (WindowAxis& axis : window.axes) {
    const int reach = reach_of(axis);
    if (auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower) {
      axis.output = divide_up(axis.input, axis.stride);
      share_padding(axis, std::max((axis.output - 1) * axis.stride + reach - axis.input, 0), auto_pad);
      continue;
    }
    if (weights == nullptr && std::max(axis.pad_begin, axis.pad_end) >= reach) {
      fail("a pool's padding must be smaller than its window of {}", reach);
    }
    const int padded = axis.pad_begin + axis.input + axis.pad_end;
    const int room = padded - reach + (ceil_mode ? axis.stride - 1 : 0);
    if (room < 0) fail("a window of {} does not fit in a padded axis of {}", reach, padded);
    axis.output = room / axis.stride + 1;
    if (ceil_mode && (axis.output - 1) * axis.stride >= axis.pad_begin + axis.input) --axis.output;
  }
  return window;
}

Window resolve_transposed_window(const graph::Node& node, const Shape& input, const Shape& weights) {
  Window window = read_window(node, input, &weights);
  const AutoPad auto_pad = auto_pad_of(node);
  const int rank = window.rank;
  // Some exporters put the batch and channels in output_shape too.
  const int given = static_cast<int>(node.integers("output_shape").size());
  const int listed = given == rank + 2 ? given : rank;
  for (int index = 0; index < rank; ++index) {
    WindowAxis& axis = window.axes[Window::kAxes - rank + index];
    const std::int64_t stretched = std::int64_t{axis.input} * axis.stride;
    const std::int64_t unpadded =
        stretched - axis.stride + reach_of(axis) + entry(node, "output_padding", rank, index, 0);
    const int full = checked_extent(unpadded, 1, "the size of an output axis");
    if (given == 0 && (auto_pad == AutoPad::none || auto_pad == AutoPad::valid)) {
      axis.output = checked_extent(full - axis.pad_begin - axis.pad_end, 1, "the size of an output axis");
      continue;
    }
    axis.output = given != 0 ? entry(node, "output_shape", listed, listed - rank + index, 1)
                             : checked_extent(stretched, 1, "the size of an output axis");
    share_padding(axis, std::max(full - axis.output, 0), auto_pad);
  }
  return window;
}

Span steps_inside(std::int64_t origin, std::int64_t step, std::int64_t count, std::int64_t limit) {
  const std::int64_t begin = origin >= 0 ? 0 : divide_up(-origin, step);
  const std::int64_t end = origin >= limit ? 0 : std::min(count, divide_up(limit - origin, step));
  return {std::min(begin, end), end};
}

std::vector<WindowAxis> window_of(const graph::Graph& graph, const graph::Node& node) {
  const Shape* weights = node.input(1) == graph::kNone ? nullptr : &graph.tensor(node.inputs[1]).shape;
  const Window window = resolve_window(node, graph.tensor(node.inputs[0]).shape, weights);
  return {window.axes.end() - window.rank, window.axes.end()};
}

}  // namespace thimble::ops
