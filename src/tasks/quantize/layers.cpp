#include "tasks/quantize/layers.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/arithmetic.h"
#include "graph/ranks.h"
#include "graph/uses.h"

namespace thimble::tasks::quantizer {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Node;
using graph::Shape;
using graph::TensorId;

// A product with vectors this short gains nothing from integers, and is how YOLOv7 turns its boxes into corners.
constexpr int kBoxCoordinates = 4;

bool is_float_constant(const Graph& graph, TensorId id) {
  return id != kNone && graph.tensor(id).constant && graph.tensor(id).type == DataType::float32 &&
         graph.tensor(id).shape.element_count() > 0;
}

// A product with probabilities takes their mean, as in the decoding of YOLOv8's boxes. It is small and must be exact.
bool reads_probabilities(const graph::Uses& uses, TensorId id) {
  const Node* producer = uses.producer(id);
  while (producer != nullptr && graph::is_one_of(producer->op, "Flatten Reshape Squeeze Transpose Unsqueeze"))
    producer = uses.producer(producer->input(0));
  return producer != nullptr && producer->op == "Softmax";
}

std::optional<Layer> matrix_of(const Node& node, const Shape& weights) {
  const auto extent = [&](int axis) { return checked_cast<int>(weights[axis]); };
  if (weights.rank() == 4) {
    const int taps = checked_multiply(extent(2), extent(3));
    const auto groups = checked_cast<int>(node.integer("group", 1));
    if (node.op == "Conv")
      return Layer{.rows = extent(0), .columns = checked_multiply(extent(1), taps), .groups = groups, .taps = taps};
    if (node.op != "ConvTranspose" || groups != 1) return std::nullopt;
    return Layer{.kind = Layer::Kind::conv_transpose,
                 .rows = checked_multiply(extent(1), taps),
                 .columns = extent(0),
                 .rows_per_filter = taps,
                 .is_stored_by_column = true};
  }
  const bool is_plain = node.integer("transA", 0) == 0 && node.real("alpha", 1) == 1 && node.real("beta", 1) == 1;
  if (weights.rank() != 2 || !is_plain) return std::nullopt;
  const bool is_by_column = node.integer("transB", 0) == 0;
  if (extent(is_by_column ? 0 : 1) <= kBoxCoordinates) return std::nullopt;
  return Layer{.kind = node.op == "Gemm" ? Layer::Kind::gemm : Layer::Kind::mat_mul,
               .rows = extent(is_by_column ? 1 : 0),
               .columns = extent(is_by_column ? 0 : 1),
               .is_stored_by_column = is_by_column};
}

bool has_usable_bias(const Graph& graph, const Node& node, int filters) {
  if (node.input(2) == kNone) return true;
  const Shape& shape = graph.tensor(node.input(2)).shape;
  return is_float_constant(graph, node.input(2)) && (shape == Shape{filters} || shape == Shape{1, filters});
}

}  // namespace

std::vector<Layer> find_layers(const Graph& graph, const Graph& shapes) {
  const graph::Uses uses(graph);
  const graph::Uses run_uses(shapes);
  std::vector<Layer> layers;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!graph::is_one_of(node.op, "Conv ConvTranspose Gemm MatMul") || !is_float_constant(graph, node.input(1)))
      continue;
    // Specialising folds a node that reads nothing of the picture but its size.
    if (run_uses.producer(node.outputs[0]) == nullptr || reads_probabilities(uses, node.input(0))) continue;
    const graph::Tensor& input = shapes.tensor(node.input(0));
    const Shape& output = shapes.tensor(node.outputs[0]).shape;
    if (input.constant || input.shape_is_bound || input.shape.element_count() == 0 || output.element_count() == 0)
      continue;
    std::optional<Layer> layer = matrix_of(node, graph.tensor(node.input(1)).shape);
    if (!layer || !has_usable_bias(graph, node, layer->filters())) continue;
    layer->name = node.name.empty() ? graph.tensor(node.outputs[0]).name : node.name;
    layer->node = index;
    layer->input = node.input(0);
    layer->output = node.outputs[0];
    layer->multiplications = layer->kind == Layer::Kind::conv_transpose
                                 ? static_cast<double>(input.shape.element_count()) * layer->rows
                                 : static_cast<double>(output.element_count()) * layer->columns;
    layers.push_back(std::move(*layer));
  }
  return layers;
}

FloatWeights read_weights(const Graph& graph, const Layer& layer) {
  const Node& node = graph.nodes[layer.node];
  FloatWeights weights{graph.tensor(node.input(1)).constant->to_vector<float>(), std::vector<float>(layer.filters())};
  if (layer.is_stored_by_column) weights.matrix = transposed(weights.matrix, layer.columns);
  if (node.input(2) != kNone) weights.bias = graph.tensor(node.input(2)).constant->to_vector<float>();
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(weights.matrix, is_finite) || !std::ranges::all_of(weights.bias, is_finite))
    fail("the weights of layer \"{}\" hold NaN or infinity", layer.name);
  return weights;
}

}  // namespace thimble::tasks::quantizer
