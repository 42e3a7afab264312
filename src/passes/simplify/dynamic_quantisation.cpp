// The importer spells ConvInteger and MatMulInteger out, so a dynamically quantised layer arrives as
//   q, scale, zero_point = DynamicQuantizeLinear(x)
//   sums = Cast(Cast(Conv(DequantizeLinear(q, 1, zero_point), weights), int32), float32)
//   y = Mul(sums, Mul(scale, weight_scale))
// The product is linear, so `scale` can move inside it: y = Mul(Conv(DynamicFakeQuantize(x), weights), weight_scale).
//
// Before a Conv, the rounding is then left out. It needs the range of the whole tensor, which would end the bands and
// hold every row, and all that it can do to the result is to move it further from the float model's.
#include <algorithm>
#include <map>

#include "passes/simplify/editor.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::Node;
using graph::TensorId;

// The DynamicQuantizeLinear whose integers and zero point `dequantise` takes.
const Node* find_quantiser(const Editor& editor, const Node* dequantise) {
  if (dequantise == nullptr) return nullptr;
  const Node* node = editor.producer(dequantise->input(0), "DynamicQuantizeLinear");
  const bool is_whole = node != nullptr && node->outputs.size() == 3 && node->outputs[1] != kNone;
  return is_whole && node->outputs[2] == dequantise->input(2) ? node : nullptr;
}

bool is_ones(const Editor& editor, TensorId id) {
  const Node* expand = editor.producer(id, "Expand");
  return editor.single_float(expand != nullptr ? expand->input(0) : id) == 1.0F;
}

const Node* find_cast(const Editor& editor, TensorId id, DataType to) {
  const Node* cast = editor.private_producer(id, "Cast");
  return cast != nullptr && cast->integer("to", 0) == static_cast<std::int64_t>(to) ? cast : nullptr;
}

// The product under the two casts. They change nothing only if both of its operands are whole numbers.
const Node* find_integer_product(const Editor& editor, TensorId sums) {
  const Node* to_float = find_cast(editor, sums, DataType::float32);
  const Node* to_integer = to_float != nullptr ? find_cast(editor, to_float->input(0), DataType::int32) : nullptr;
  const Node* product = to_integer != nullptr ? editor.private_producer(to_integer->input(0), "Conv MatMul") : nullptr;
  if (product == nullptr || product->inputs.size() != 2) return nullptr;
  const auto is_whole = [&](TensorId operand) {
    const Node* dequantise = editor.producer(operand, "DequantizeLinear");
    return dequantise != nullptr && is_ones(editor, dequantise->input(1));
  };
  return std::ranges::all_of(product->inputs, is_whole) ? product : nullptr;
}

class DynamicLowering {
 public:
  void rewrite(Editor& editor, Node& node) {
    if (node.op == "DequantizeLinear") {
      const Node* quantiser = find_quantiser(editor, &node);
      if (quantiser != nullptr && node.input(1) == quantiser->outputs[1]) {
        become(node, "Identity", {fake_quantised(editor, *quantiser)});
      }
    } else if (node.op == "Mul" && !move_scale_inside(editor, node, node.input(0), node.input(1))) {
      move_scale_inside(editor, node, node.input(1), node.input(0));
    }
  }

 private:
  // One for each quantiser, however many layers read it.
  TensorId fake_quantised(Editor& editor, const Node& quantiser) {
    const auto [entry, is_new] = results_.try_emplace(&quantiser, kNone);
    if (is_new) {
      entry->second = editor.add_like(quantiser.outputs[0]);
      editor.insert({"DynamicFakeQuantize", quantiser.name, {quantiser.input(0)}, {entry->second}});
    }
    return entry->second;
  }

  bool move_scale_inside(Editor& editor, Node& node, TensorId sums, TensorId scale) {
    const Node* product = find_integer_product(editor, sums);
    const Node* scale_product = editor.producer(scale, "Mul");
    if (product == nullptr || scale_product == nullptr || scale_product->inputs.size() != 2) return false;

    Node float_product = *product;
    std::vector<TensorId> scales = scale_product->inputs;
    for (TensorId& operand : float_product.inputs) {
      const Node* quantiser = find_quantiser(editor, editor.producer(operand, "DequantizeLinear"));
      const auto own_scale = quantiser != nullptr ? std::ranges::find(scales, quantiser->outputs[1]) : scales.end();
      if (own_scale == scales.end()) continue;
      scales.erase(own_scale);
      operand = product->op == "Conv" ? quantiser->input(0) : fake_quantised(editor, *quantiser);
    }
    if (scales.size() == 2) return false;
    const TensorId result = editor.add_like(sums);
    float_product.outputs = {result};
    editor.insert(std::move(float_product));
    scales.insert(scales.begin(), result);
    become(node, scales.size() == 2 ? "Mul" : "Identity", scales);
    return true;
  }

  std::map<const Node*, TensorId> results_;
};

}  // namespace

void lower_dynamic_quantisation(graph::Graph& graph) {
  DynamicLowering lowering;
  Editor::run(graph, [&](Editor& editor, Node& node) { lowering.rewrite(editor, node); });
}

}  // namespace thimble::passes
