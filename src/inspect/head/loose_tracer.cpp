#include "inspect/head/loose_tracer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/error.h"
#include "graph/ranks.h"
#include "graph/uses.h"
#include "passes/fold.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::is_one_of;
using graph::kNone;
using graph::Node;
using graph::Shape;
using graph::TensorId;

// All are within the finest level, and away from the picture's edges and its diagonal.
constexpr double kPickedFractions[LooseTracer::kScenes] = {0.23, 0.23, 0.41, 0.58};
// A product with fewer terms is a part of decoding, such as the matrix that turns centres into corners.
constexpr std::int64_t kLeastLayerInputs = 8;
// Enough rows from a NonZero for any TopK that follows.
constexpr std::int64_t kMostPinnedRows = 8192;
// One for each class of COCO, which is how TensorFlow's detectors suppress.
constexpr std::size_t kMostPins = 192;

bool is_layer(const Graph& graph, const graph::Uses& uses, const Node& node) {
  if (!is_one_of(node.op, "Conv MatMul Gemm") || !graph.tensor(node.input(1)).constant) return false;
  const Node* before = uses.producer(node.input(0));
  while (before != nullptr && only_moves(graph, *before)) before = uses.producer(before->input(0));
  if (before != nullptr && before->op == "Softmax") return false;
  const Shape& input = graph.tensor(node.input(0)).shape;
  return node.op == "Conv" || (input.rank() > 0 && input[input.rank() - 1] >= kLeastLayerInputs);
}

// The results of layers, with their bias.
std::vector<bool> layer_results(const Graph& graph) {
  const graph::Uses uses(graph);
  std::vector<bool> results(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    const auto adds_bias_to = [&](std::size_t product) {
      return results[node.input(product)] && uses.producer(node.input(product))->op == "MatMul" &&
             graph.tensor(node.input(1 - product)).constant && graph.tensor(node.input(1 - product)).shape.rank() == 1;
    };
    if (is_layer(graph, uses, node) || (node.op == "Add" && (adds_bias_to(0) || adds_bias_to(1))))
      results[node.outputs[0]] = true;
  }
  return results;
}

// The nodes between the last layers and the outputs, in their order.
std::vector<const Node*> tail_of(const Graph& graph) {
  const std::vector<bool> ends = layer_results(graph);
  std::vector<bool> is_needed(graph.tensors.size());
  for (const graph::Port& port : graph.outputs) is_needed[port.tensor] = true;
  std::vector<const Node*> tail;
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, [&](TensorId id) { return id != kNone && is_needed[id] && !ends[id]; }))
      continue;
    tail.push_back(&node);
    for (const TensorId id : node.inputs) {
      if (id != kNone) is_needed[id] = true;
    }
  }
  std::ranges::reverse(tail);
  return tail;
}

double compare(std::string_view op, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return kUnknown;
  if (op == "And" || op == "Or") return op == "And" ? std::min(a, b) : std::max(a, b);
  if (a == b) return op.ends_with("Equal") ? 1 : 0;
  return op == "Xor" || op.starts_with(a > b ? "Greater" : "Less") ? 1 : 0;
}

bool gives_query_boxes(const Graph& graph, const Node& node) {
  if (!is_one_of(node.op, "MatMul Gemm") || !graph.tensor(node.input(1)).constant) return false;
  const Shape& result = graph.tensor(node.outputs[0]).shape;
  return result.rank() >= 2 && result[result.rank() - 1] == 4 &&
         graph.tensor(node.input(1)).shape.element_count() >= 4 * kLeastLayerInputs;
}

}  // namespace

PinnedGraph::PinnedGraph(const Graph& specialised) : graph(specialised), follows_suppression(graph.tensors.size()) {
  for (const Node* node : tail_of(graph)) {
    const bool follows = node->op == "NonMaxSuppression" || std::ranges::any_of(node->inputs, [&](TensorId id) {
                           return id != kNone && follows_suppression[id];
                         });
    for (const TensorId id : node->outputs) {
      if (id != kNone) follows_suppression[id] = follows;
    }
    selects_rows = selects_rows || is_one_of(node->op, "TopK NonZero NonMaxSuppression");
  }
  has_queries = std::ranges::any_of(graph.nodes, [&](const Node& node) { return gives_query_boxes(graph, node); });

  // Each pin gives shapes to the inputs of the next.
  while (pins.size() < kMostPins) {
    const std::vector<const Node*> tail = tail_of(graph);
    const auto next =
        std::ranges::find_if(tail, [](const Node* node) { return is_one_of(node->op, "NonZero NonMaxSuppression"); });
    if (next == tail.end()) return;
    const bool suppresses = (*next)->op != "NonZero";
    const graph::Tensor& choices = graph.tensor((*next)->input(suppresses ? 1 : 0));
    if (choices.shape_is_bound || choices.shape.element_count() == 0) fail("its choices have no known size");
    const Pin& pin = pins.emplace_back(Pin{(*next)->outputs[0], suppresses, choices.shape});
    graph::Tensor& chosen = graph.tensor(pin.tensor);
    chosen.shape_is_bound = false;
    chosen.shape = {1, 3};
    if (!suppresses) chosen.shape = {pin.choices.rank(), std::min(pin.choices.element_count(), kMostPinnedRows)};
    graph.nodes.erase(graph.nodes.begin() + (*next - graph.nodes.data()));
    graph.inputs.push_back({chosen.name, pin.tensor, chosen.type});
    std::vector<Shape> shapes;
    shapes.reserve(graph.inputs.size());
    for (const graph::Port& port : graph.inputs) shapes.push_back(graph.tensor(port.tensor).shape);
    graph = passes::specialise(graph, shapes);
  }
}

LooseTracer::LooseTracer(const PinnedGraph& pinned)
    : Tracer(pinned.graph, layer_results(pinned.graph)), pinned_(pinned) {}

std::int64_t LooseTracer::pick(std::int64_t count) const {
  const auto index = static_cast<std::int64_t>(static_cast<double>(count) * kPickedFractions[scene_]);
  return std::min(index + (scene_ == 1 ? 1 : 0), count - 1);
}

double LooseTracer::value_in(int scene, Element element, Logits logits, bool plants_boxes) {
  scene_ = scene;
  plants_boxes_ = plants_boxes;
  notes_ = {};
  return value(element, logits);
}

double LooseTracer::compute(const Node* node, Element element, int depth) {
  if (node == nullptr) return pinned(element);
  const std::string_view op = node->op;
  const Shape& shape = graph().tensor(element.tensor).shape;
  if (op == "Sigmoid" && plants_boxes_ && shape.rank() >= 2 && shape[shape.rank() - 1] == 4) {
    notes_.planted_box = true;
    return kPlantedBox[element.index % 4];
  }
  if (is_one_of(op, "Gather GatherElements GatherND")) return gather(*node, element, depth);
  if (is_one_of(op, "ArgMax ReduceMax TopK")) return choose(*node, element, depth);
  if (is_one_of(op, "Tile Pad")) return repeat_or_pad(*node, element, depth);
  notes_.softmax = notes_.softmax || op == "Softmax";
  notes_.exponential = notes_.exponential || op == "Exp";
  return arithmetic(*node, element, depth);
}

double LooseTracer::pinned(Element element) {
  const auto pin = std::ranges::find(pinned_.pins, element.tensor, &PinnedGraph::Pin::tensor);
  if (pin == pinned_.pins.end()) return kUnknown;
  if (pin->is_suppression) {
    notes_.suppression = true;
    if (element.index == 1) notes_.classes = static_cast<int>(pin->choices[1]);
    return element.index == 0 ? 0 : static_cast<double>(pick(pin->choices[static_cast<int>(element.index)]));
  }
  const std::int64_t rows = graph().tensor(element.tensor).shape[1];
  const auto axis = static_cast<int>(element.index / rows);
  if (pinned_.follows_suppression[element.tensor])
    return static_cast<double>(position_of(element.index % rows, pin->choices)[axis]);
  if (axis > 0 && axis + 1 == pin->choices.rank()) notes_.classes = static_cast<int>(pin->choices[axis]);
  return static_cast<double>(pick(pin->choices[axis]));
}

// -1 unless it is an index among `count`.
std::int64_t LooseTracer::index_at(TensorId indices, std::int64_t index, std::int64_t count, int depth) {
  const double value = evaluate({indices, index}, depth);
  if (!(value >= static_cast<double>(-count) && value < static_cast<double>(count))) return -1;
  return static_cast<std::int64_t>(value) + (value < 0 ? count : 0);
}

double LooseTracer::gather(const Node& node, Element element, int depth) {
  const graph::Tensor& data = graph().tensor(node.input(0));
  const graph::Tensor& indices = graph().tensor(node.input(1));
  if (data.shape_is_bound || indices.shape_is_bound) return kUnknown;
  const Position result = position_of(element.index, graph().tensor(element.tensor).shape);
  // The result's axes are `kept` of the data's, then `listed` of the indices', and then the rest of the data's.
  const bool is_nd = node.op == "GatherND";
  const int kept =
      is_nd ? static_cast<int>(node.integer("batch_dims", 0)) : axis_of(node.integer("axis", 0), data.shape);
  const int indexed = is_nd ? static_cast<int>(indices.shape[indices.shape.rank() - 1]) : 1;
  const int listed = result.rank() - data.shape.rank() + indexed;
  Position among_indices = result;
  if (node.op != "GatherElements") {
    among_indices = {};
    for (int axis = is_nd ? 0 : kept; axis < kept + listed; ++axis) among_indices.push_back(result[axis]);
    if (is_nd) among_indices.push_back(0);
  }
  Position at = data.shape;
  for (int axis = 0; axis < at.rank(); ++axis) {
    if (axis < kept || axis >= kept + indexed) {
      at[axis] = result[axis < kept ? axis : axis - indexed + listed];
      continue;
    }
    at[axis] = index_at(node.input(1), index_of(among_indices, indices.shape) + axis - kept, data.shape[axis], depth);
    if (at[axis] < 0) return kUnknown;
  }
  return evaluate({node.input(0), index_of(at, data.shape)}, depth);
}

double LooseTracer::choose(const Node& node, Element element, int depth) {
  const graph::Tensor& input = graph().tensor(node.input(0));
  if (input.shape_is_bound || input.shape.element_count() == 0) return kUnknown;
  const bool is_top_k = node.op == "TopK";
  double stated_axis = static_cast<double>(node.integer("axis", is_top_k ? -1 : 0));
  if (node.op == "ReduceMax") {
    if (node.input(1) == kNone || graph().tensor(node.input(1)).shape.element_count() != 1) return kUnknown;
    stated_axis = evaluate({node.input(1), 0}, depth);
  }
  if (std::isnan(stated_axis)) return kUnknown;
  const int axis = axis_of(static_cast<std::int64_t>(stated_axis), input.shape);
  Shape reduced = input.shape;
  reduced[axis] = is_top_k ? graph().tensor(element.tensor).shape[axis] : 1;
  Position at = position_of(element.index, reduced);
  if (!is_top_k || !pinned_.follows_suppression[element.tensor]) at[axis] = pick(input.shape[axis]);
  notes_.top_k = notes_.top_k || is_top_k;
  if (node.op == "ArgMax") notes_.classes = static_cast<int>(input.shape[axis]);
  if (node.op == "ArgMax" || element.tensor != node.outputs[0]) return static_cast<double>(at[axis]);
  return evaluate({node.input(0), index_of(at, input.shape)}, depth);
}

double LooseTracer::repeat_or_pad(const Node& node, Element element, int depth) {
  const graph::Tensor& input = graph().tensor(node.input(0));
  if (input.shape_is_bound || input.shape.element_count() == 0 || node.input(3) != kNone) return kUnknown;
  Position at = position_of(element.index, graph().tensor(element.tensor).shape);
  for (int axis = 0; axis < at.rank(); ++axis) {
    const double before = node.op == "Pad" ? evaluate({node.input(1), axis}, depth) : 0;
    if (std::isnan(before)) return kUnknown;
    at[axis] = node.op == "Pad" ? at[axis] - static_cast<std::int64_t>(before) : at[axis] % input.shape[axis];
    if (at[axis] < 0 || at[axis] >= input.shape[axis]) return kUnknown;  // Padding is no prediction.
  }
  return evaluate({node.input(0), index_of(at, input.shape)}, depth);
}

double LooseTracer::arithmetic(const Node& node, Element element, int depth) {
  const std::string_view op = node.op;
  const auto in = [&](std::size_t which) { return operand(node, which, element, depth); };
  const bool is_whole = graph().tensor(element.tensor).type != DataType::float32;
  const bool reads_floats = graph().tensor(node.input(0)).type == DataType::float32;
  if (op == "Cast") return is_whole ? std::trunc(in(0)) : in(0);
  if (op == "Clip") return in(0);
  if (op == "Relu") return std::max(in(0), 0.0);
  if (op == "Abs") return std::abs(in(0));
  if (op == "Sqrt") return std::sqrt(in(0));
  if (op == "Log") return std::log(in(0));
  if (op == "Floor") return std::floor(in(0));
  if (op == "Round") return std::nearbyint(in(0));
  if (op == "Reciprocal") return 1 / in(0);
  if (op == "Not") return 1 - in(0);
  if (is_one_of(op, "Greater GreaterOrEqual Less LessOrEqual") && reads_floats)
    return op.starts_with("Greater") ? 1 : 0;
  if (is_one_of(op, "And Or Xor Equal Greater GreaterOrEqual Less LessOrEqual")) {
    const double first = in(0);
    return compare(op, first, in(1));
  }
  if (op == "Where") return in(in(0) != 0 ? 1 : 2);
  if (is_one_of(op, "Min Max") && node.inputs.size() == 2) {
    if (graph().tensor(node.input(0)).constant) return in(1);
    return graph().tensor(node.input(1)).constant ? in(0) : kUnknown;
  }
  if (op == "Mod" || (op == "Div" && is_whole)) {
    // This is how an index among pairs of prediction and class is taken apart.
    const double index = in(0);
    const double classes = in(1);
    if (!(classes >= 1 && classes <= std::numeric_limits<int>::max())) return kUnknown;
    notes_.classes = static_cast<int>(classes);
    return op == "Mod" ? std::fmod(index, classes) : std::trunc(index / classes);
  }
  return Tracer::compute(&node, element, depth);
}

}  // namespace thimble::inspect
