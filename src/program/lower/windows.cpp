// Lowers the operators that slide a window over an image: convolutions, matrix products with weights, and pools.
#include "ops/window.h"
#include "program/lower/builder.h"

namespace thimble::program {
namespace {

// The matrix kernel spends more on starting a shorter run than copying it would take.
constexpr int kLeastChannelsPerSegment = 8;

conv::Axis axis_of(const ops::WindowAxis& axis) { return {axis.stride, axis.dilation, axis.pad_begin}; }

// Empty if the node has no bias, and nothing if it is not a constant with a value for each output or one for all.
std::optional<std::vector<float>> bias_of(const graph::Graph& graph, const graph::Node& node, int outputs) {
  if (node.input(2) == graph::kNone) return std::vector<float>();
  std::optional<std::vector<float>> bias = constant_floats(graph, node.input(2), outputs);
  if (!bias) return std::nullopt;
  if (bias->size() == 1)
    bias->assign(outputs, float{bias->front()});
  else if (extents_of(graph.tensor(node.input(2)).shape, Order::flat).channels != outputs)
    return std::nullopt;
  for (float& value : *bias) value *= node.real("beta", 1);
  return bias;
}

conv::View convolution_input(Builder& builder, graph::TensorId id, const conv::Filters& filters) {
  if (filters.is_depthwise()) return builder.unrepeated_view_of(id, Order::nchw);
  conv::View input = builder.view_of(id, Order::nchw);
  const auto segments = static_cast<int>(input.segments.size());
  const bool is_fragmented = segments > 1 && input.channels < segments * kLeastChannelsPerSegment;
  if (!is_fragmented && (filters.groups == 1 || input.is_strided())) return input;
  input = builder.stored(input, id);
  builder.set_view(id, input, Order::nchw);
  return input;
}

// The kernel that a convolution applies to every one of a few channels, if that is all that it does.
std::optional<std::vector<float>> common_taps(const Builder& builder, const graph::Node& node,
                                              const conv::Problem& problem) {
  constexpr int kMostChannels = 4;
  constexpr int kMostWeights = 1 << 14;
  const conv::Filters& filters = problem.filters;
  const conv::View& input = problem.input;
  if (input.channels > kMostChannels || filters.inputs != 1 || filters.outputs != input.channels) return std::nullopt;
  if (problem.x.stride != 1 || !input.is_packed()) return std::nullopt;
  std::optional<std::vector<float>> taps = constant_floats(builder.graph(), node.input(1), kMostWeights);
  if (!taps || !std::equal(taps->begin() + filters.taps(), taps->end(), taps->begin())) return std::nullopt;
  taps->resize(filters.taps());
  return taps;
}

// A bias even if the node has none, and for a window the length of each tap and a row of padding.
std::size_t table_bytes(const graph::Node& node, const conv::Filters& filters) {
  const std::size_t window = node.op == "Conv" ? filters.taps() + std::size_t{1} * filters.width * filters.inputs : 0;
  return (filters.outputs + window) * sizeof(float);
}

bool lower_convolution(Builder& builder, const graph::Node& node) {
  const std::optional<WeightSpec> packed = packed_weights_of(builder.graph(), node);
  if (!packed || !builder.may_hold_table(table_bytes(node, packed->filters))) return false;
  std::optional<std::vector<float>> bias = bias_of(builder.graph(), node, packed->filters.outputs);
  if (!bias) return false;

  const Order order = node.op == "Conv" ? Order::nchw : Order::flat;
  conv::Problem problem{.filters = packed->filters};
  if (order == Order::nchw) {
    const std::vector<ops::WindowAxis> window = ops::window_of(builder.graph(), node);
    problem.input = convolution_input(builder, node.input(0), problem.filters);
    problem.y = axis_of(window[0]);
    problem.x = axis_of(window[1]);
  } else {
    problem.input = builder.view_of(node.input(0), order);
  }
  problem.output = builder.new_view(node.outputs[0], order);
  if (auto taps = order == Order::nchw ? common_taps(builder, node, problem) : std::nullopt) {
    RowFilter filter{std::move(problem), std::move(*taps)};
    if (!bias->empty()) {
      filter.epilogue.emplace_back(WithConstants{.operation = kernels::Binary::add, .constants = std::move(*bias)});
    }
    builder.add_writer(std::move(filter), &node, node.outputs[0], order);
    return true;
  }
  builder.add_writer(Conv{std::move(problem), *packed, padded_bias(std::move(*bias), packed->filters.outputs)}, &node,
                     node.outputs[0], order);
  return true;
}

void add_pool(Builder& builder, const graph::Node& node, Pool pool) {
  pool.input = builder.unrepeated_view_of(node.input(0), Order::nchw);
  pool.output = builder.new_view(node.outputs[0], Order::nchw);
  builder.add_writer(std::move(pool), &node, node.outputs[0], Order::nchw);
}

bool lower_pool(Builder& builder, const graph::Node& node) {
  if (node.outputs.size() > 1 && node.outputs[1] != graph::kNone) return false;
  const std::vector<ops::WindowAxis> window = ops::window_of(builder.graph(), node);
  const conv::Problem problem{.filters = {.height = window[0].kernel, .width = window[1].kernel},
                              .y = axis_of(window[0]),
                              .x = axis_of(window[1])};
  const bool counts_padding = node.integer("count_include_pad", 0) != 0;
  add_pool(builder, node, {problem, node.op == "MaxPool", counts_padding, window[0].pad_end, window[1].pad_end});
  return true;
}

// GlobalAveragePool and GlobalMaxPool, and the reductions that amount to them.
bool lower_global_pool(Builder& builder, const graph::Node& node) {
  const graph::Shape& shape = builder.shape_of(node.input(0));
  if (builder.banded_order(node.input(0)) != Order::nchw) return false;
  if (builder.shape_of(node.outputs[0]) != graph::Shape{shape[0], shape[1], 1, 1}) return false;
  const conv::View extents = extents_of(shape, Order::nchw);
  const bool is_max = node.op == "GlobalMaxPool" || node.op == "ReduceMax";
  add_pool(builder, node, {{.filters = {.height = extents.height, .width = extents.width}}, is_max});
  return true;
}

}  // namespace

bool lower_window(Builder& builder, const graph::Node& node) {
  if (!builder.can_view(node.input(0)) || !builder.can_view(node.outputs[0])) return false;
  if (node.op == "MatMul" || node.op == "Gemm") return lower_convolution(builder, node);
  if (!builder.can_be_image(node.input(0))) return false;
  if (node.op == "Conv") return lower_convolution(builder, node);
  if (node.op == "MaxPool" || node.op == "AveragePool") return lower_pool(builder, node);
  const bool is_global =
      node.op == "GlobalAveragePool" || node.op == "GlobalMaxPool" || node.op == "ReduceMean" || node.op == "ReduceMax";
  return is_global && lower_global_pool(builder, node);
}

}  // namespace thimble::program
