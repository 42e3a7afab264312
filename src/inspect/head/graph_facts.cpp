#include "inspect/head/graph_facts.h"

#include <algorithm>

namespace thimble::inspect {

std::array<int, 2> picture_size(const graph::Graph& graph) {
  if (graph.inputs.empty()) return {};
  const graph::Shape& shape = graph.tensor(graph.inputs[0].tensor).shape;
  if (shape.rank() != 4) return {};
  const int rows_axis = shape[1] <= shape[3] ? 2 : 1;
  return {static_cast<int>(shape[rows_axis + 1]), static_cast<int>(shape[rows_axis])};
}

bool could_be_prototypes(const graph::Graph& graph, graph::TensorId id) {
  const graph::Tensor& planes = graph.tensor(id);
  const auto [width, height] = picture_size(graph);
  return planes.type == DataType::float32 && planes.shape.rank() == 4 && !planes.shape_is_bound &&
         planes.shape.element_count() > 0 && planes.shape[2] * 4 == height && planes.shape[3] * 4 == width;
}

graph::TensorId mask_prototypes(const graph::Graph& graph) {
  const bool has_them = graph.outputs.size() == 2 && could_be_prototypes(graph, graph.outputs[1].tensor);
  return has_them ? graph.outputs[1].tensor : graph::kNone;
}

double mean_bias(ElementFinder& finder, graph::TensorId result, int first, int count) {
  const graph::Graph& graph = finder.graph();
  const graph::Node* layer = finder.producer(result);
  if (layer != nullptr && is_rounding(*layer)) layer = finder.producer(layer->input(0));
  if (layer == nullptr) return 0;
  const graph::TensorId bias = layer->input(layer->op != "Add" ? 2 : graph.tensor(layer->input(0)).constant ? 0 : 1);
  if (bias == graph::kNone || !graph.tensor(bias).constant) return 0;
  const std::int64_t size = graph.tensor(bias).shape.element_count();
  const std::int64_t end = count > 0 ? std::min<std::int64_t>(first + count, size) : size;
  double sum = 0;
  for (std::int64_t index = first; index < end; ++index) sum += finder.constant({bias, index});
  return end > first ? sum / static_cast<double>(end - first) : 0;
}

bool has_operator(const graph::Graph& graph, std::string_view op) {
  return std::ranges::any_of(graph.nodes, [&](const graph::Node& node) { return node.op == op; });
}

// YOLOv7 halves its maps with 2x2 pooling, which YOLOv5 never does, and its tiny model alone has LeakyRelu.
AnchorFamily anchor_family(const graph::Graph& graph) {
  const auto halves = [](const graph::Node& node) {
    constexpr std::array<std::int64_t, 2> kTwoByTwo = {2, 2};
    return node.op == "MaxPool" && std::ranges::equal(node.integers("kernel_shape"), kTwoByTwo) &&
           std::ranges::equal(node.integers("strides"), kTwoByTwo);
  };
  if (std::ranges::none_of(graph.nodes, halves)) return AnchorFamily::yolov5;
  return has_operator(graph, "LeakyRelu") ? AnchorFamily::yolov7_tiny : AnchorFamily::yolov7;
}

}  // namespace thimble::inspect
