#include "graph/edit.h"
#include "graph/ranks.h"
#include "passes/simplify/editor.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::Node;
using graph::Shape;
using graph::Tensor;
using graph::TensorId;

// A copy of a node that has one reader and computes `x * weights + bias` from constants, as arithmetic is merged into
// it. Other nodes may share the constants, so merging makes new ones.
class Layer {
 public:
  static std::optional<Layer> find(Editor& editor, TensorId output) {
    const Node* node = editor.private_producer(output, "BatchNormalization Conv ConvTranspose MatMul");
    const Tensor* weights = node != nullptr ? editor.constant(node->input(1), DataType::float32) : nullptr;
    if (weights == nullptr || weights->shape.element_count() == 0) return std::nullopt;
    Layer layer(editor, *node, weights->shape);
    if (!layer.has_usual_form() || (layer.has_bias() && !layer.is_channel_vector(node->inputs[2]))) return std::nullopt;
    return layer;
  }

  const Node& node() const { return node_; }

  bool is_channel_vector(TensorId id) const {
    const Tensor* tensor = editor_.constant(id, DataType::float32);
    return tensor != nullptr && tensor->shape == Shape{channels()};
  }

  // True if `id` is a constant that broadcasts over the output as one number, or as one for each channel.
  bool is_per_channel(TensorId id) const {
    const Tensor* tensor = editor_.constant(id, DataType::float32);
    const int output_rank = editor_.rank(node_.outputs[0]);
    if (tensor == nullptr || tensor->shape.rank() > std::max(output_rank, 1)) return false;
    const std::int64_t count = tensor->shape.element_count();
    const int axis = tensor->shape.rank() - (node_.op == "MatMul" ? 1 : output_rank - 1);
    return count == 1 || (count == channels() && axis >= 0 && tensor->shape[axis] == count);
  }

  // `op` is Add, Sub, Mul or Div. False if the new constants cannot be made.
  bool merge(const std::string& op, TensorId operand) {
    if (operand == kNone) return false;
    if (op == "Mul" || op == "Div") {
      node_.inputs[1] = editor_.derive(op, {node_.inputs[1], reshape(operand, weights_.rank() - channel_axis())});
      if (node_.inputs[1] == kNone) return false;
      if (!has_bias()) return true;
    } else if (!has_bias()) {
      const TensorId zero = editor_.add(graph::scalar_tensor(0.0F));
      const TensorId length = editor_.add(graph::list_tensor(std::vector{channels()}));
      node_.inputs = {node_.inputs[0], node_.inputs[1], editor_.derive("Expand", {zero, length})};
    }
    node_.inputs[2] = editor_.derive(op, {node_.inputs[2], reshape(operand, 1)});
    return has_bias();
  }

 private:
  Layer(Editor& editor, Node node, const Shape& weights) : editor_(editor), node_(std::move(node)), weights_(weights) {}

  bool has_usual_form() const {
    if (node_.op == "MatMul") return weights_.rank() == 2;
    const int output_rank = editor_.rank(node_.outputs[0]);
    if (node_.op == "BatchNormalization") return weights_.rank() == 1 && output_rank >= 2 && has_bias();
    return weights_.rank() >= 3 && weights_.rank() == output_rank &&
           (node_.op == "Conv" || node_.integer("group", 1) == 1);
  }

  bool has_bias() const { return node_.input(2) != kNone; }
  int channel_axis() const { return graph::is_one_of(node_.op, "ConvTranspose MatMul") ? 1 : 0; }
  std::int64_t channels() const { return weights_[channel_axis()]; }

  // The same values, along the first of `rank` axes.
  TensorId reshape(TensorId id, int rank) {
    Tensor tensor = *editor_.constant(id);
    tensor.shape = {tensor.shape.element_count()};
    while (tensor.shape.rank() < rank) tensor.shape.push_back(1);
    return editor_.add(std::move(tensor));
  }

  Editor& editor_;
  Node node_;
  Shape weights_;
};

void merge_batch_normalization(Editor& editor, Node& node) {
  if (node.inputs.size() != 5 || node.outputs.size() != 1 || node.integer("training_mode", 0) != 0) return;
  std::optional<Layer> layer = Layer::find(editor, node.inputs[0]);
  if (!layer || layer->node().op == "MatMul") return;
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                   [&](TensorId id) { return layer->is_channel_vector(id); }))
    return;
  const TensorId scale = node.inputs[1];
  const TensorId bias = node.inputs[2];
  const TensorId mean = node.inputs[3];
  const TensorId variance = node.inputs[4];
  const TensorId epsilon = editor.add(graph::scalar_tensor(node.real("epsilon", 1e-5F)));
  const TensorId deviation = editor.derive("Sqrt", {editor.derive("Add", {variance, epsilon})});
  if (layer->merge("Sub", mean) && layer->merge("Mul", editor.derive("Div", {scale, deviation})) &&
      layer->merge("Add", bias)) {
    become(node, layer->node());
  }
}

void merge_arithmetic(Editor& editor, Node& node) {
  const bool is_swapped = graph::is_one_of(node.op, "Add Mul") && editor.constant(node.input(0)) != nullptr;
  const TensorId operand = node.input(is_swapped ? 0 : 1);
  std::optional<Layer> layer = Layer::find(editor, node.input(is_swapped ? 1 : 0));
  if (!layer || (layer->node().op == "MatMul" && graph::is_one_of(node.op, "Add Sub"))) return;
  if (layer->is_per_channel(operand) && layer->merge(node.op, operand)) become(node, layer->node());
}

void fuse_matrix_bias(Editor& editor, Node& node) {
  if (node.op != "Add") return;
  const bool is_swapped = editor.constant(node.input(0)) != nullptr;
  const TensorId bias = node.input(is_swapped ? 0 : 1);
  const std::optional<Layer> layer = Layer::find(editor, node.input(is_swapped ? 1 : 0));
  if (!layer || layer->node().op != "MatMul" || !layer->is_per_channel(bias)) return;
  const Node& product = layer->node();
  if (editor.rank(product.input(0)) == 2)
    become(node, {"Gemm", product.name, {product.input(0), product.input(1), bias}});
}

}  // namespace

void merge_channel_arithmetic(graph::Graph& graph) {
  Editor::run(graph, [](Editor& editor, Node& node) {
    if (node.op == "BatchNormalization") merge_batch_normalization(editor, node);
    if (graph::is_one_of(node.op, "Add Sub Mul Div")) merge_arithmetic(editor, node);
  });
}

void fuse_gemm(graph::Graph& graph) { Editor::run(graph, &fuse_matrix_bias); }

}  // namespace thimble::passes
