#include "onnx/upgrade.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/edit.h"
#include "graph/ranks.h"
#include "onnx/read_tensor.h"
#include "onnx/rewriter.h"

namespace thimble::onnx {
namespace {

using graph::is_one_of;
using graph::kNone;
using graph::Node;
using graph::TensorId;

void set_input(Node& node, std::size_t index, TensorId id) {
  if (node.inputs.size() <= index) node.inputs.resize(index + 1, kNone);
  node.inputs[index] = id;
}

void move_integers_to_input(Rewriter& rewriter, Node& node, std::string_view key, std::size_t index) {
  if (!node.integers(key).empty()) set_input(node, index, rewriter.add(graph::list_tensor(node.integers(key))));
  graph::erase_attribute(node, key);
}

// As an input, the number must have the type of the data.
void move_real_to_input(Rewriter& rewriter, Node& node, std::string_view key, std::size_t index) {
  if (node.find(key) != nullptr) set_input(node, index, rewriter.add(graph::scalar_tensor(node.real(key, 0))));
  graph::erase_attribute(node, key);
}

void move_attributes_to_inputs(Rewriter& rewriter, Node& node) {
  if (node.op.starts_with("Reduce") || is_one_of(node.op, "Squeeze Unsqueeze")) {
    move_integers_to_input(rewriter, node, "axes", 1);
  } else if (node.op == "Split") {
    move_integers_to_input(rewriter, node, "split", 1);
  } else if (node.op == "Reshape") {
    move_integers_to_input(rewriter, node, "shape", 1);
  } else if (node.op == "Slice") {
    move_integers_to_input(rewriter, node, "starts", 1);
    move_integers_to_input(rewriter, node, "ends", 2);
    move_integers_to_input(rewriter, node, "axes", 3);
  } else if (node.op == "Pad") {
    move_integers_to_input(rewriter, node, "pads", 1);
    move_real_to_input(rewriter, node, "value", 2);
  } else if (node.op == "Clip") {
    move_real_to_input(rewriter, node, "min", 1);
    move_real_to_input(rewriter, node, "max", 2);
  } else if (node.op == "TopK" && node.find("k") != nullptr) {
    set_input(node, 1, rewriter.add_list({node.integer("k", 0)}));
    graph::erase_attribute(node, "k");
  } else if (node.op == "Upsample" && node.find("scales") != nullptr) {
    set_input(node, 1, rewriter.add(graph::list_tensor(node.reals("scales"))));
  }
}

Attributes asymmetric_resize(const std::string& mode, const char* nearest_mode) {
  return {{"mode", mode}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", nearest_mode}};
}

// Upsample and the first Resize leave rounding unspecified. ONNX's tests and ONNX Runtime round down on an axis that
// grows, and up on one that shrinks.
void upgrade_early_resize(Rewriter& rewriter, Node& node) {
  const std::string mode(node.text("mode", "nearest") == "bilinear" ? "linear" : node.text("mode", "nearest"));
  TensorId data = node.input(0);
  TensorId scales = node.input(1);
  const graph::Tensor* known = rewriter.constant(scales);
  const bool only_grows = known != nullptr && known->type == DataType::float32 &&
                          std::ranges::all_of(known->constant->to_vector<float>(), [](float s) { return s >= 1; });
  if (node.op == "Resize" && mode == "nearest" && !only_grows) {
    const TensorId one = rewriter.add(graph::scalar_tensor(1.0F));
    const TensorId shrinking = rewriter.insert("Min", {scales, one});
    data = rewriter.insert("Resize", {data, kNone, shrinking}, asymmetric_resize(mode, "ceil"));
    scales = rewriter.insert("Max", {scales, one});
  }
  replace(node, "Resize", {data, kNone, scales}, asymmetric_resize(mode, "floor"));
}

// Opset 11 could leave out an operand only by making it empty.
void drop_empty_operands(const Rewriter& rewriter, Node& node) {
  for (std::size_t index = 1; index < node.inputs.size(); ++index) {
    const graph::Tensor* operand = rewriter.constant(node.inputs[index]);
    if (operand != nullptr && operand->shape.element_count() == 0) node.inputs[index] = kNone;
  }
}

// Before opset 13 it works on all the axes from `axis` on, taken as one.
void upgrade_softmax(Rewriter& rewriter, Node& node, const std::vector<int>& ranks) {
  const TensorId data = node.input(0);
  const std::int64_t axis = node.integer("axis", 1);
  node.set("axis", std::int64_t{-1});
  if (data == kNone || axis == -1 || (ranks[data] != graph::kUnknownRank && axis == ranks[data] - 1)) return;
  const TensorId flat = rewriter.insert("Flatten", {data}, {{"axis", axis}});
  const TensorId result = rewriter.insert(node.op, {flat}, node.attributes);
  replace(node, "Reshape", {result, rewriter.insert("Shape", {data})});
}

// Before opset 21 the scale and bias are for each group, not each channel.
void upgrade_group_normalization(Rewriter& rewriter, Node& node) {
  const TensorId data = node.input(0);
  const TensorId groups = rewriter.insert("Reshape", {data, rewriter.add_list({0, node.integer("num_groups", 1), -1})});
  const TensorId result = rewriter.insert("InstanceNormalization", {groups, node.input(1), node.input(2)},
                                          {{"epsilon", node.real("epsilon", 1e-5F)}});
  replace(node, "Reshape", {result, rewriter.insert("Shape", {data})});
}

// From opset 29 the first operand may have any number of axes, which is what MatMul is for.
void narrow_gemm(Rewriter& rewriter, Node& node, const std::vector<int>& ranks) {
  TensorId left = node.input(0);
  const int rank = left != kNone ? ranks[left] : graph::kUnknownRank;
  const bool is_transposed = node.integer("transA", 0) != 0 && rank != 1;
  if (rank == 2 || (is_transposed && rank < 2)) return;
  if (is_transposed) {
    std::vector<std::int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rank - 2], order[rank - 1]);
    left = rewriter.insert("Transpose", {left}, {{"perm", order}});
  }
  const auto scaled = [&](TensorId id, float factor) {
    return factor == 1 ? id : rewriter.insert("Mul", {id, rewriter.add(graph::scalar_tensor(factor))});
  };
  const TensorId right = node.integer("transB", 0) != 0 ? rewriter.insert("Transpose", {node.input(1)}) : node.input(1);
  const TensorId product = scaled(rewriter.insert("MatMul", {left, right}), node.real("alpha", 1));
  if (node.input(2) == kNone || node.real("beta", 1) == 0) {
    replace(node, "Identity", {product});
  } else {
    replace(node, "Add", {product, scaled(node.input(2), node.real("beta", 1))});
  }
}

void remove_dropout(Rewriter& rewriter, Node& node) {
  const auto is_zero = [](std::byte value) { return value == std::byte{0}; };
  const graph::Tensor* training = rewriter.constant(node.input(2));
  const bool is_off = training != nullptr && std::ranges::all_of(training->constant->to_vector<std::byte>(), is_zero);
  if (node.input(2) != kNone && !is_off) fail("training mode is not supported; export the model in evaluation mode");
  if (node.outputs.size() > 1 && node.outputs[1] != kNone) {
    const std::byte yes{1};
    const TensorId keep = rewriter.add({.type = DataType::boolean, .constant = graph::make_constant({&yes, 1})});
    rewriter.insert({"Expand", node.name, {keep, rewriter.insert("Shape", {node.input(0)})}, {node.outputs[1]}});
  }
  node.outputs.resize(1, kNone);
  replace(node, "Identity", {node.input(0)});
}

// The operators compute in these outputs, which a file may leave out.
void require_outputs(Rewriter& rewriter, Node& node, std::size_t count) {
  node.outputs.resize(std::max(node.outputs.size(), count), kNone);
  for (TensorId& output : std::span(node.outputs).first(count)) {
    if (output == kNone) output = rewriter.add({.name = node.name + "/unused"});
  }
}

void widen_type_attribute(Node& node, std::string_view key) {
  const std::int64_t type = node.integer(key, 0);
  if (type != 0) node.set(key, static_cast<std::int64_t>(computed_type(to_data_type(type))));
}

// Most operators of opsets 1 to 6 mean what they mean today. These are the forms that do not.
void check_before_opset_7(const Rewriter& rewriter, Node& node) {
  const graph::Tensor* slope = rewriter.constant(node.input(1));
  const bool is_obsolete = (node.integer("broadcast", 0) != 0 && node.find("axis") != nullptr) ||
                           (node.op == "PRelu" && (slope == nullptr || slope->shape.element_count() != 1)) ||
                           (node.op == "Tile" && node.inputs.size() > 2) ||
                           is_one_of(node.op, "GRU LSTM RNN Upsample") || node.find("paddings") != nullptr;
  if (is_obsolete) fail("this form of the operator is older than opset 7; export the model with a newer opset");
  if (node.op == "Concat") node.set("axis", node.integer("axis", 1));
}

void upgrade_node(Rewriter& rewriter, Node& node, std::int64_t opset, const std::vector<int>& ranks) {
  if (opset < 7) check_before_opset_7(rewriter, node);
  move_attributes_to_inputs(rewriter, node);
  if (node.op == "Upsample" || (node.op == "Resize" && opset < 11)) {
    upgrade_early_resize(rewriter, node);
  } else if (node.op == "Resize") {
    drop_empty_operands(rewriter, node);
  } else if (opset < 13 && is_one_of(node.op, "Softmax LogSoftmax Hardmax")) {
    upgrade_softmax(rewriter, node, ranks);
  } else if (node.op == "Split" && node.input(1) == kNone && node.find("num_outputs") == nullptr) {
    node.set("num_outputs", static_cast<std::int64_t>(node.outputs.size()));
  } else if (node.op == "Gemm" && opset >= 29) {
    narrow_gemm(rewriter, node, ranks);
  } else if (node.op == "Dropout") {
    remove_dropout(rewriter, node);
  } else if (node.op == "Scatter") {
    node.op = "ScatterElements";
  } else if (node.op == "GroupNormalization" && opset < 21) {
    upgrade_group_normalization(rewriter, node);
  } else if (node.op == "RoiAlign" && opset < 16) {
    node.set("coordinate_transformation_mode", "output_half_pixel");
  } else if (node.op == "GridSample" && node.text("mode", "").starts_with("bi")) {
    node.set("mode", std::string(node.text("mode", "").substr(2)));
  } else if (is_one_of(node.op, "GRU LSTM RNN")) {
    require_outputs(rewriter, node, 1);
  } else if (node.op == "Attention" && node.input(4) != kNone) {
    require_outputs(rewriter, node, 3);
  } else if (node.op == "Cast") {
    widen_type_attribute(node, "to");
  } else if (is_one_of(node.op, "QuantizeLinear DequantizeLinear")) {
    widen_type_attribute(node, "output_dtype");
  } else if (node.op == "EyeLike") {
    widen_type_attribute(node, "dtype");
  }
}

}  // namespace

void upgrade(graph::Graph& graph, std::int64_t opset) {
  const std::vector<int> ranks = graph::find_ranks(graph, opset >= 29);
  Rewriter::run(graph, [&](Rewriter& rewriter, Node& node) { upgrade_node(rewriter, node, opset, ranks); });
}

}  // namespace thimble::onnx
