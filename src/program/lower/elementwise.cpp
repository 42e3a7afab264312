// Lowers elementwise nodes into the epilogue of the stage that writes their input, or of a copy if that input is
// needed elsewhere.
#include <algorithm>
#include <cmath>

#include "program/lower/functions.h"

namespace thimble::program {
namespace {

// The writer of `input`, if `nodes` are all that read it.
Stage* fusable_writer(const Builder& builder, graph::TensorId input, Order order,
                      std::span<const graph::Node* const> nodes) {
  const auto is_fused = [&](const graph::Node* reader) { return std::ranges::find(nodes, reader) != nodes.end(); };
  const bool is_private =
      !builder.uses().is_output(input) && std::ranges::all_of(builder.uses().readers(input), is_fused);
  return is_private ? builder.open_writer(input, order) : nullptr;
}

void add_function(Builder& builder, graph::TensorId input, Order order, Function function) {
  const graph::TensorId output = function.nodes.back()->outputs[0];
  // If the input has yet to be made into rows, the stage that does it can take the function.
  if (order != Order::flat) builder.view_of(input, order);
  Stage* stage = fusable_writer(builder, input, order, function.nodes);
  std::span<const graph::Node* const> unnamed = function.nodes;
  if (stage == nullptr) {
    conv::View view = builder.view_of(input, order);
    stage =
        &builder.add_writer(Copy{std::move(view), builder.new_view(output, order)}, function.nodes[0], output, order);
    unnamed = unnamed.subspan(1);
  }
  for (const graph::Node* node : unnamed) stage->operators += "+" + node->op;
  for (const graph::Node* node : function.nodes) builder.skip(*node);
  stage->epilogue()->push_back(std::move(function.step));
  builder.continue_writer(*stage, output, order);
}

// Repeats a view along the axes where it has one pixel and `extents` has more.
conv::View broadcast(conv::View view, const conv::View& extents) {
  for (conv::Segment& segment : view.segments) {
    if (view.batch != extents.batch) segment.image_rows = 0;
    if (view.height != extents.height) segment.row_step = 0;
    if (view.width != extents.width) segment.pixel_stride_bytes = 0;
  }
  return {extents.batch, extents.height, extents.width, view.channels, std::move(view.segments)};
}

// Whether a view of `operand` can be broadcast to one of `shape`.
bool can_broadcast(const Builder& builder, graph::TensorId operand, const graph::Shape& shape, Order order) {
  if (!builder.can_view(operand)) return false;
  if (order != Order::flat) return builder.can_be_image(operand);
  const int pixels = extents_of(builder.shape_of(operand), order).width;
  return pixels == 1 || pixels == extents_of(shape, order).width;
}

bool lower_binary(Builder& builder, const graph::Node& node, kernels::Binary binary) {
  const graph::Shape& shape = builder.shape_of(node.outputs[0]);
  if (!builder.can_view(node.outputs[0])) return false;
  const auto is_full = [&](int side) {
    return builder.can_view(node.input(side)) && builder.shape_of(node.input(side)) == shape;
  };
  if (!is_full(0) && !is_full(1)) return false;
  Order order = Order::flat;
  for (const int side : {1, 0}) {
    if (is_full(side)) order = builder.banded_order(node.input(side)).value_or(order);
  }

  // The node joins the epilogue of one side's writer, and reads the other side. Of two writers that are open, it takes
  // the one that was made last, so that the other's rows come first.
  const graph::Node* const nodes[] = {&node};
  const auto rank = [&](int side) {
    const bool is_open = is_full(side) && fusable_writer(builder, node.input(side), order, nodes) != nullptr;
    const int first_row = is_open ? builder.open_writer(node.input(side), order)->output()->segments[0].first_row : 0;
    return std::tuple(is_full(side), is_open, first_row);
  };
  const int own = rank(1) > rank(0) ? 1 : 0;
  const graph::TensorId other = node.input(1 - own);
  Elementwise step;
  const conv::View extents = extents_of(shape, order);
  if (std::optional<std::vector<float>> constants = constant_floats(builder.graph(), other, extents.channels)) {
    if (std::cmp_not_equal(constants->size(), extents_of(builder.shape_of(other), order).channels)) return false;
    if (!builder.may_hold_table(constants->size() * sizeof(float))) return false;
    step = WithConstants{binary, own == 1, std::move(*constants)};
  } else if (can_broadcast(builder, other, shape, order)) {
    step = WithImage{binary, own == 1, broadcast(builder.unrepeated_view_of(other, order), extents)};
  } else {
    return false;
  }
  // In x * x the operand must stay as it is, so nothing is fused.
  if (other == node.input(own)) builder.close_writer(other);
  add_function(builder, node.input(own), order, {std::move(step), {&node}});
  return true;
}

// One that follows no convolution, as in DenseNet, is a scale and an offset for each channel.
bool lower_batch_normalization(Builder& builder, const graph::Node& node) {
  if (builder.banded_order(node.input(0)) != Order::nchw) return false;
  const auto values_of = [&](int index) {
    return constant_floats(builder.graph(), node.input(index), builder.shape_of(node.input(0))[1]);
  };
  std::optional<std::vector<float>> scales = values_of(1);
  std::optional<std::vector<float>> offsets = values_of(2);
  const std::optional<std::vector<float>> means = values_of(3);
  const std::optional<std::vector<float>> variances = values_of(4);
  if (!scales || !offsets || !means || !variances) return false;
  if (!builder.may_hold_table(2 * scales->size() * sizeof(float))) return false;
  for (std::size_t channel = 0; channel < scales->size(); ++channel) {
    (*scales)[channel] /= std::sqrt((*variances)[channel] + node.real("epsilon", 1e-5F));
    (*offsets)[channel] -= (*means)[channel] * (*scales)[channel];
  }
  add_function(builder, node.input(0), Order::nchw,
               {WithConstants{.operation = kernels::Binary::multiply, .constants = std::move(*scales)}, {&node}});
  Epilogue& epilogue = *builder.open_writer(node.outputs[0], Order::nchw)->epilogue();
  epilogue.emplace_back(WithConstants{.operation = kernels::Binary::add, .constants = std::move(*offsets)});
  return true;
}

bool lower_dynamic_quantization(Builder& builder, const graph::Node& node) {
  const std::optional<Order> order = builder.banded_order(node.input(0));
  if (!order) return false;
  const conv::View input = builder.unrepeated_view_of(node.input(0), *order);
  const int range = builder.new_scratch_row(2 * sizeof(float));
  builder.add(FindRange{input, range}, builder.graph().tensor(node.input(0)).name, "Range");
  builder.add_writer(QuantizeToRange{input, builder.new_view(node.outputs[0], *order), range}, &node, node.outputs[0],
                     *order);
  return true;
}

// That of a classifier, over one pixel, gains nothing from bands.
bool lower_softmax(Builder& builder, const graph::Node& node) {
  const std::optional<Order> order = builder.banded_order(node.input(0));
  if (!order || order == Order::flat || extents_of(builder.shape_of(node.input(0)), *order).height == 1) return false;
  const std::int64_t axis = node.integer("axis", -1);
  if ((axis < 0 ? axis + 4 : axis) != (order == Order::nchw ? 1 : 3)) return false;
  conv::View input = builder.view_of(node.input(0), *order);
  builder.add_writer(Softmax{std::move(input), builder.new_view(node.outputs[0], *order)}, &node, node.outputs[0],
                     *order);
  return true;
}

bool lower_instance_normalization(Builder& builder, const graph::Node& node) {
  const graph::Shape& shape = builder.shape_of(node.input(0));
  if (builder.banded_order(node.input(0)) != Order::nchw || shape[0] != 1) return false;
  std::optional<std::vector<float>> scales = constant_floats(builder.graph(), node.input(1), shape[1]);
  std::optional<std::vector<float>> offsets = constant_floats(builder.graph(), node.input(2), shape[1]);
  if (!scales || !offsets || std::ssize(*scales) != shape[1] || std::ssize(*offsets) != shape[1]) return false;
  const conv::View input = builder.unrepeated_view_of(node.input(0), Order::nchw);
  const int moments = builder.new_scratch_row(FindMoments::row_bytes(input.channels));
  builder.add(FindMoments{input, moments, std::move(*scales), std::move(*offsets), node.real("epsilon", 1e-5F)},
              builder.graph().tensor(node.input(0)).name, "Moments");
  builder.add_writer(NormaliseByMoments{input, builder.new_view(node.outputs[0], Order::nchw), moments}, &node,
                     node.outputs[0], Order::nchw);
  return true;
}

}  // namespace

bool lower_elementwise(Builder& builder, const graph::Node& node) {
  if (const std::optional<kernels::Binary> binary = binary_of(node)) return lower_binary(builder, node, *binary);
  const graph::TensorId input = node.input(0);
  if (!builder.can_view(input)) return false;
  if (node.op == "BatchNormalization") return lower_batch_normalization(builder, node);
  if (node.op == "DynamicFakeQuantize") return lower_dynamic_quantization(builder, node);
  if (node.op == "Softmax") return lower_softmax(builder, node);
  if (node.op == "InstanceNormalization") return lower_instance_normalization(builder, node);
  const std::optional<kernels::Unary> unary = unary_of(builder.graph(), node);
  std::optional<Function> function =
      unary ? function_from(builder, node, *unary) : general_function_from(builder, node);
  if (!function) return false;
  add_function(builder, input, builder.banded_order(input).value_or(Order::flat), std::move(*function));
  return true;
}

}  // namespace thimble::program
