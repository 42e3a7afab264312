// Lowers the operators that move values without changing them. Most become a new view, and so cost nothing.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/evaluate.h"
#include "ops/resize_rule.h"
#include "ops/set_up.h"
#include "program/lower/builder.h"

namespace thimble::program {
namespace {

// A view with more segments is stored, which bounds what reading it can cost.
constexpr std::size_t kMostSegments = 16;
// A stage that lists a source for each row or column of a longer side would take too much before it is planned.
constexpr std::int64_t kMostPositions = ops::kMostSetUpBytes / sizeof(kernels::Between);

struct Axes {
  int channel;
  int y;
  int x;
};

Axes axes_of(Order order) { return order == Order::nchw ? Axes{1, 2, 3} : Axes{3, 1, 2}; }

// `fallback` if the operand was left out, and nothing if it is not constant.
std::optional<graph::Shape> integer_operand(const graph::Graph& graph, graph::TensorId id,
                                            const graph::Shape& fallback) {
  if (id == graph::kNone) return fallback;
  if (!ops::is_cheap_to_read(graph.tensor(id).constant)) return std::nullopt;
  return ops::integer_list(ops::ref_of(ops::read_constant(graph.tensor(id))));
}

conv::View channels_of(const conv::View& view, int begin, int count) {
  conv::View part{view.batch, view.height, view.width, count};
  conv::for_each_segment(view, begin, begin + count,
                         [&](const conv::Segment& segment, int) { part.segments.push_back(segment); });
  return part;
}

bool lower_concat(Builder& builder, const graph::Node& node) {
  if (!std::ranges::all_of(node.inputs, [&](graph::TensorId id) { return builder.can_be_image(id); })) return false;
  const int axis = ops::resolve_axis(node.integer("axis", 0), 4);
  const Order order = axis == 1 ? Order::nchw : Order::nhwc;
  const auto is_banded = [&](graph::TensorId id) { return builder.banded_order(id) == order; };
  if (axis != axes_of(order).channel || !std::ranges::any_of(node.inputs, is_banded)) return false;
  conv::View joined = extents_of(builder.shape_of(node.outputs[0]), order);
  for (const graph::TensorId id : node.inputs) {
    const conv::View part = builder.view_of(id, order);
    joined.segments.insert(joined.segments.end(), part.segments.begin(), part.segments.end());
  }
  if (joined.segments.size() > kMostSegments) joined = builder.stored(joined, node.outputs[0]);
  builder.set_view(node.outputs[0], std::move(joined), order);
  return true;
}

bool lower_split(Builder& builder, const graph::Node& node, Order order) {
  if (ops::resolve_axis(node.integer("axis", 0), 4) != axes_of(order).channel) return false;
  if (!std::ranges::all_of(node.outputs, [&](graph::TensorId id) { return builder.can_be_image(id); })) return false;
  const conv::View whole = builder.view_of(node.input(0), order);
  int begin = 0;
  for (const graph::TensorId id : node.outputs) {
    const int count = extents_of(builder.shape_of(id), order).channels;
    builder.set_view(id, channels_of(whole, begin, count), order);
    begin += count;
  }
  return true;
}

bool lower_slice(Builder& builder, const graph::Node& node, Order order) {
  const graph::Shape& shape = builder.shape_of(node.input(0));
  const auto starts = integer_operand(builder.graph(), node.input(1), {});
  const auto listed = integer_operand(builder.graph(), node.input(3), {0, 1, 2, 3});
  const auto steps = integer_operand(builder.graph(), node.input(4), {1, 1, 1, 1});
  if (!starts || !listed || !steps) return false;
  int start[4] = {};
  int step[4] = {1, 1, 1, 1};
  for (int i = 0; i < starts->rank(); ++i) {
    const int axis = ops::resolve_axis((*listed)[i], 4);
    if ((*steps)[i] < 1 || (*steps)[i] > shape[axis]) return false;
    start[axis] =
        static_cast<int>(std::clamp<std::int64_t>((*starts)[i] + ((*starts)[i] < 0 ? shape[axis] : 0), 0, shape[axis]));
    step[axis] = static_cast<int>((*steps)[i]);
  }
  const Axes axes = axes_of(order);
  if (step[axes.channel] != 1) return false;

  conv::View view = builder.view_of(node.input(0), order);
  const auto is_repeated = [](const conv::Segment& segment) { return segment.shift_y != 0 || segment.shift_x != 0; };
  if (std::ranges::any_of(view.segments, is_repeated)) view = builder.stored(view, node.input(0));
  conv::View part = extents_of(builder.shape_of(node.outputs[0]), order);
  part.segments = channels_of(view, start[axes.channel], part.channels).segments;
  for (conv::Segment& segment : part.segments) {
    segment.first_row = segment.table_index(start[0], start[axes.y]);
    segment.offset_bytes += start[axes.x] * segment.pixel_stride_bytes;
    segment.image_rows *= step[0];
    segment.row_step *= step[axes.y];
    segment.pixel_stride_bytes *= step[axes.x];
  }
  builder.set_view(node.outputs[0], std::move(part), order);
  return true;
}

// Nothing if a position is outside the input or before the one before it, or if there are too many.
std::optional<std::vector<kernels::Between>> positions_of(const ops::ResizeRule& rule, int axis, std::int64_t extent) {
  if (rule.output_shape()[axis] > kMostPositions) return std::nullopt;
  std::vector<kernels::Between> positions;
  positions.reserve(rule.output_shape()[axis]);
  const auto last = static_cast<int>(extent - 1);
  for (std::int64_t i = 0; i < rule.output_shape()[axis]; ++i) {
    const std::optional<double> source = rule.changes(axis) ? rule.source_of(axis, i) : static_cast<double>(i);
    if (!source || std::isnan(*source)) return std::nullopt;
    const double inside = std::clamp<double>(*source, 0, last);
    const bool is_nearest = rule.filter() == ops::ResizeRule::Filter::nearest && rule.changes(axis);
    const int first = is_nearest ? static_cast<int>(rule.nearest_to(axis, *source)) : static_cast<int>(inside);
    if (!positions.empty() && first < positions.back().first) return std::nullopt;
    const bool blends = rule.filter() == ops::ResizeRule::Filter::linear;
    positions.push_back(
        {first, blends ? std::min(first + 1, last) : first, blends ? static_cast<float>(inside - first) : 0});
  }
  return positions;
}

// The shift with which the positions merely repeat each pixel, if there is one.
std::optional<int> repeat_shift(const std::vector<kernels::Between>& positions, std::int64_t extent) {
  const int shift = std::countr_zero(std::max<std::size_t>(positions.size() / extent, 1));
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (std::cmp_not_equal(positions[i].first, i >> shift) || positions[i].fraction != 0) return std::nullopt;
  }
  return shift;
}

bool lower_resize(Builder& builder, const graph::Node& node, Order order) {
  const graph::Shape& shape = builder.shape_of(node.input(0));
  std::vector<ops::Value> values(node.inputs.size());
  std::vector<ops::TensorRef> inputs(node.inputs.size());
  inputs[0].shape = shape;
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    if (node.input(i) == graph::kNone) continue;
    if (!ops::is_cheap_to_read(builder.graph().tensor(node.input(i)).constant)) return false;
    values[i] = ops::read_constant(builder.graph().tensor(node.input(i)));
    inputs[i] = ops::ref_of(values[i]);
  }
  const ops::ResizeRule rule(ops::Call{ops::Op::Resize, node, inputs, {}});
  const Axes axes = axes_of(order);
  if (rule.filter() == ops::ResizeRule::Filter::cubic || node.integer("antialias", 0) != 0) return false;
  if (rule.changes(0) || rule.changes(axes.channel)) return false;
  auto rows = positions_of(rule, axes.y, shape[axes.y]);
  auto columns = positions_of(rule, axes.x, shape[axes.x]);
  if (!rows || !columns) return false;

  const graph::TensorId output = node.outputs[0];
  const std::optional<int> shift_y = repeat_shift(*rows, shape[axes.y]);
  const std::optional<int> shift_x = repeat_shift(*columns, shape[axes.x]);
  if (shift_y && shift_x) {
    conv::View repeated = extents_of(builder.shape_of(output), order);
    repeated.segments = builder.view_of(node.input(0), order).segments;
    for (conv::Segment& segment : repeated.segments) {
      segment.shift_y += *shift_y;
      segment.shift_x += *shift_x;
    }
    builder.set_view(output, std::move(repeated), order);
    return true;
  }
  if (!builder.may_hold_table((rows->size() + columns->size()) * sizeof(kernels::Between))) return false;
  conv::View input = builder.unrepeated_view_of(node.input(0), order);
  builder.add_writer(Resample{std::move(input), builder.new_view(output, order), std::move(*rows), std::move(*columns),
                              rule.filter() == ops::ResizeRule::Filter::linear},
                     &node, output, order);
  return true;
}

bool lower_pad(Builder& builder, const graph::Node& node, Order order) {
  const auto pads = node.input(3) == graph::kNone ? integer_operand(builder.graph(), node.input(1), {}) : std::nullopt;
  const auto value =
      node.input(2) == graph::kNone ? std::vector{0.0F} : constant_floats(builder.graph(), node.input(2), 1);
  const std::string_view mode = node.text("mode", "constant");
  if (!pads || pads->rank() != 8 || !value || mode == "wrap") return false;
  const Axes axes = axes_of(order);
  for (int i = 0; i < 8; ++i) {
    const bool is_spatial = i % 4 == axes.y || i % 4 == axes.x;
    if ((*pads)[i] < 0 || (!is_spatial && (*pads)[i] != 0)) return false;
    if (mode == "reflect" && (*pads)[i] >= builder.shape_of(node.input(0))[i % 4]) return false;
  }
  const Border border = mode == "constant" ? Border::constant : mode == "edge" ? Border::edge : Border::reflect;
  conv::View input = builder.view_of(node.input(0), order);
  builder.add_writer(Pad{std::move(input), builder.new_view(node.outputs[0], order), static_cast<int>((*pads)[axes.y]),
                         static_cast<int>((*pads)[axes.x]), border, value->front()},
                     &node, node.outputs[0], order);
  return true;
}

bool lower_depth_to_space(Builder& builder, const graph::Node& node, Order order) {
  if (order != Order::nchw || node.text("mode", "DCR") != "DCR") return false;
  if (!builder.may_hold_table(builder.shape_of(node.outputs[0])[2] * sizeof(kernels::Between))) return false;
  DepthToSpace spread{builder.unrepeated_view_of(node.input(0), order), builder.new_view(node.outputs[0], order)};
  spread.block = spread.output.height / spread.input.height;
  for (int y = 0; y < spread.output.height; ++y) spread.rows.push_back({y / spread.block, y / spread.block});
  builder.add_writer(std::move(spread), &node, node.outputs[0], order);
  return true;
}

Stage& add_pick(Builder& builder, const graph::Node& node, graph::TensorId output, Order order,
                std::vector<int> sources) {
  conv::View input = builder.view_of(node.input(0), order);
  return builder.add_writer(PickChannels{std::move(input), builder.new_view(output, order), std::move(sources)}, &node,
                            output, order);
}

// ShuffleNet's: the channels are split into groups, the two axes are swapped, and they are joined again.
bool lower_shuffle(Builder& builder, const graph::Node& split) {
  const graph::Shape& shape = builder.shape_of(split.input(0));
  const graph::Shape& grouped = builder.shape_of(split.outputs[0]);
  const graph::Node* swap = builder.uses().only_reader(split.outputs[0]);
  if (grouped.rank() < 4 || grouped[0] != shape[0] || grouped[1] * grouped[2] != shape[1]) return false;
  if (swap == nullptr || swap->op != "Transpose") return false;
  const graph::Shape permutation(swap->integers("perm"));
  if (permutation != graph::Shape{0, 2, 1, 3, 4} && permutation != graph::Shape{0, 2, 1, 3}) return false;
  const graph::Node* join = builder.uses().only_reader(swap->outputs[0]);
  if (join == nullptr || join->op != "Reshape" || !builder.can_be_image(join->outputs[0])) return false;
  if (builder.shape_of(join->outputs[0]) != shape || !builder.may_hold_table(shape[1] * sizeof(int))) return false;
  std::vector<int> sources(shape[1]);
  for (int c = 0; c < shape[1]; ++c) sources[c] = static_cast<int>(c % grouped[1] * grouped[2] + c / grouped[1]);
  builder.skip(*swap);
  builder.skip(*join);
  add_pick(builder, split, join->outputs[0], Order::nchw, std::move(sources)).operators = "Reshape+Transpose+Reshape";
  return true;
}

// Of channels, as when a graph turns RGB into BGR. An index that is out of range is left for the whole node to report.
bool lower_gather(Builder& builder, const graph::Node& node, Order order) {
  const graph::Tensor& indices = builder.graph().tensor(node.input(1));
  const int axis = ops::resolve_axis(node.integer("axis", 0), 4);
  if (axis != axes_of(order).channel || !ops::is_cheap_to_read(indices.constant)) return false;
  if (!builder.may_hold_table(indices.shape[0] * sizeof(int))) return false;
  const std::int64_t channels = builder.shape_of(node.input(0))[axis];
  const ops::Value values = ops::read_constant(indices);
  std::vector<int> sources(indices.shape[0]);
  for (std::int64_t c = 0; c < indices.shape[0]; ++c) {
    const std::int64_t index = ops::integer_at(ops::ref_of(values), c);
    if (index < -channels || index >= channels) return false;
    sources[c] = static_cast<int>(index < 0 ? index + channels : index);
  }
  add_pick(builder, node, node.outputs[0], order, std::move(sources));
  return true;
}

// Between NCHW and NHWC, only the name of the order changes.
bool lower_transpose(Builder& builder, const graph::Node& node, Order order) {
  const graph::Shape permutation(node.integers("perm"));
  if (permutation != (order == Order::nchw ? graph::Shape{0, 2, 3, 1} : graph::Shape{0, 3, 1, 2})) return false;
  builder.set_alias(node.outputs[0], node.input(0), order == Order::nchw ? Order::nhwc : Order::nchw);
  return true;
}

}  // namespace

bool lower_rearrangement(Builder& builder, const graph::Node& node) {
  const graph::TensorId input = node.input(0);
  const graph::TensorId output = node.outputs[0];
  if (input == graph::kNone || output == graph::kNone) return false;
  const graph::Tensor& from = builder.graph().tensor(input);
  const graph::Tensor& to = builder.graph().tensor(output);
  if (from.constant || from.shape_is_bound || to.shape_is_bound) return false;
  if (node.op == "Concat") return lower_concat(builder, node);

  const std::optional<Order> order = builder.banded_order(input);
  // The rows of an 8-bit picture are floats already.
  const bool keeps_values = node.op == "Cast" ? to.type == DataType::float32 : ops::only_reshapes(node);
  if (order && keeps_values && from.shape == to.shape) {
    builder.set_alias(output, input, *order);
    return true;
  }
  if (node.op == "Reshape" && order == Order::nchw && builder.can_be_image(input) && lower_shuffle(builder, node))
    return true;
  if (ops::only_reshapes(node) || (node.op == "Cast" && from.type == to.type)) {
    builder.set_alias(output, input, Order::flat);
    return true;
  }
  if (node.op == "Transpose" && order) return lower_transpose(builder, node, *order);
  if (!order || !builder.can_be_image(input) || !builder.can_be_image(output)) return false;
  if (node.op == "Split") return lower_split(builder, node, *order);
  if (node.op == "Slice") return lower_slice(builder, node, *order);
  if (node.op == "Gather") return lower_gather(builder, node, *order);
  if (node.op == "Resize") return lower_resize(builder, node, *order);
  if (node.op == "DepthToSpace") return lower_depth_to_space(builder, node, *order);
  return node.op == "Pad" && lower_pad(builder, node, *order);
}

}  // namespace thimble::program
