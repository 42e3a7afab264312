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

graph::TensorId mask_prototypes(const graph::Graph& graph) {
  if (graph.outputs.size() != 2) return graph::kNone;
  const graph::Tensor& planes = graph.tensor(graph.outputs[1].tensor);
  const auto [width, height] = picture_size(graph);
  const bool fits = planes.type == DataType::float32 && planes.shape.rank() == 4 && !planes.shape_is_bound &&
                    planes.shape.element_count() > 0 && planes.shape[2] * 4 == height && planes.shape[3] * 4 == width;
  return fits ? graph.outputs[1].tensor : graph::kNone;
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
