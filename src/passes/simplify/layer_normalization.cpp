// Before opset 17, exporters write a layer normalisation as
//   centred = x - mean(x)
//   y = centred / sqrt(mean(centred^2) + epsilon) * scale + bias
#include "passes/simplify/editor.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::Node;
using graph::TensorId;

// x, if `id` is its mean over the last axis.
TensorId averaged_tensor(const Editor& editor, TensorId id) {
  const Node* mean = editor.producer(id, "ReduceMean");
  if (mean == nullptr || mean->integer("keepdims", 1) == 0) return kNone;
  const auto axes = editor.integers(mean->input(1));
  if (!axes || axes->size() != 1) return kNone;
  const int rank = editor.rank(mean->input(0));
  return axes->front() == -1 || (rank > 0 && axes->front() == rank - 1) ? mean->input(0) : kNone;
}

// x, if `id` is x - mean(x).
TensorId centred_tensor(const Editor& editor, TensorId id) {
  const Node* difference = editor.producer(id, "Sub");
  if (difference == nullptr) return kNone;
  return averaged_tensor(editor, difference->input(1)) == difference->input(0) ? difference->input(0) : kNone;
}

bool is_variance_of(const Editor& editor, TensorId id, TensorId x) {
  const Node* square = editor.producer(averaged_tensor(editor, id), "Pow Mul");
  if (square == nullptr || centred_tensor(editor, square->input(0)) != x) return false;
  if (square->op == "Mul") return square->input(1) == square->input(0);
  return editor.single_float(square->input(1)) == 2.0F && editor.rank(square->input(1)) <= 1;
}

// The length of a float vector, or else 0.
std::int64_t vector_length(const Editor& editor, TensorId id) {
  const graph::Tensor* tensor = editor.constant(id, DataType::float32);
  return tensor != nullptr && tensor->shape.rank() == 1 ? tensor->shape[0] : 0;
}

bool fuse_up_to_scale(const Editor& editor, Node& node, TensorId normalised, TensorId scale) {
  const Node* quotient = editor.private_producer(normalised, "Div");
  if (quotient == nullptr || vector_length(editor, scale) <= 1) return false;
  const TensorId x = centred_tensor(editor, quotient->input(0));
  const Node* root = editor.private_producer(quotient->input(1), "Sqrt");
  const Node* sum = root != nullptr ? editor.private_producer(root->input(0), "Add") : nullptr;
  if (x == kNone || sum == nullptr || !is_variance_of(editor, sum->input(0), x)) return false;
  const std::optional<float> epsilon = editor.single_float(sum->input(1));
  if (!epsilon || editor.rank(sum->input(1)) > 1) return false;
  become(node, "LayerNormalization", {x, scale});
  node.set("epsilon", *epsilon);
  return true;
}

bool fuse_bias(const Editor& editor, Node& node, TensorId scaled, TensorId bias) {
  const Node* layer = editor.private_producer(scaled, "LayerNormalization");
  if (layer == nullptr || layer->inputs.size() != 2 || layer->integer("axis", -1) != -1) return false;
  const std::int64_t length = vector_length(editor, bias);
  if (length <= 1 || length != vector_length(editor, layer->input(1))) return false;
  become(node, *layer);
  node.inputs.push_back(bias);
  return true;
}

void fuse(Editor& editor, Node& node) {
  if (node.op != "Mul" && node.op != "Add") return;
  const auto step = node.op == "Mul" ? fuse_up_to_scale : fuse_bias;
  if (!step(editor, node, node.input(0), node.input(1))) step(editor, node, node.input(1), node.input(0));
}

}  // namespace

void fuse_layer_normalization(graph::Graph& graph) { Editor::run(graph, &fuse); }

}  // namespace thimble::passes
