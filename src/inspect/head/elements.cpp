#include "inspect/head/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "graph/ranks.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Node;
using graph::Shape;
using graph::TensorId;

bool is_constant(const Graph& graph, TensorId id) { return id == kNone || graph.tensor(id).constant != nullptr; }

// The elements in one step along `axis`.
std::int64_t elements_after(int axis, const Shape& shape) {
  std::int64_t count = 1;
  for (int later = axis + 1; later < shape.rank(); ++later) count *= shape[later];
  return count;
}

Element through_transpose(const Graph& graph, const Node& node, const Position& position) {
  const std::span<const std::int64_t> order = node.integers("perm");
  Position before = position;
  for (int axis = 0; axis < position.rank(); ++axis) {
    before[order.empty() ? position.rank() - 1 - axis : axis_of(order[axis], position)] = position[axis];
  }
  return {node.input(0), index_of(before, graph.tensor(node.input(0)).shape)};
}

Element through_concat(const Graph& graph, const Node& node, Position position) {
  const int axis = axis_of(node.integer("axis", 0), position);
  std::size_t part = 0;
  while (position[axis] >= graph.tensor(node.inputs[part]).shape[axis]) {
    position[axis] -= graph.tensor(node.inputs[part++]).shape[axis];
  }
  return {node.inputs[part], index_of(position, graph.tensor(node.inputs[part]).shape)};
}

template <class T>
double load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

}  // namespace

Position position_of(std::int64_t index, const Shape& shape) {
  Position position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

std::int64_t index_of(const Position& position, const Shape& shape) {
  const int skipped = position.rank() - shape.rank();
  std::int64_t index = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    index = index * shape[axis] + (shape[axis] == 1 ? 0 : position[skipped + axis]);
  }
  return index;
}

bool is_rounding(const Node& node) { return node.op == "FakeQuantize" || node.op == "DynamicFakeQuantize"; }

bool only_moves(const Graph& graph, const Node& node) {
  const auto is_sized = [&](TensorId id) { return id != kNone && !graph.tensor(id).shape_is_bound; };
  if (!is_sized(node.input(0)) || !std::ranges::all_of(node.outputs, is_sized)) return false;
  if (node.op == "Concat" || is_rounding(node)) return true;
  if (node.op == "Cast") return graph.tensor(node.input(0)).type == graph.tensor(node.outputs[0]).type;
  if (node.op == "ScatterND") return is_constant(graph, node.input(1)) && node.text("reduction", "none") == "none";
  return graph::is_one_of(node.op, "Reshape Flatten Squeeze Unsqueeze Identity Expand Transpose Split Slice Gather") &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](TensorId id) { return is_constant(graph, id); });
}

ElementFinder::ElementFinder(const Graph& graph, ConstantReader& constants)
    : graph_(graph), constants_(constants), producers_(graph.tensors.size()), is_moved_(graph.tensors.size()) {
  for (const Node& node : graph.nodes) {
    const bool moves = only_moves(graph, node);
    for (const TensorId id : node.outputs) {
      if (id == kNone) continue;
      producers_[static_cast<std::size_t>(id)] = &node;
      is_moved_[static_cast<std::size_t>(id)] = moves;
    }
  }
}

std::optional<Element> ElementFinder::source(Element element) {
  if (!is_moved_[static_cast<std::size_t>(element.tensor)]) return std::nullopt;
  has_missed_integer_ = false;
  const Element earlier = through(*producer(element.tensor), element);
  return has_missed_integer_ ? std::nullopt : std::optional(earlier);
}

Element ElementFinder::through(const Node& node, Element element) {
  const std::string_view op = node.op;
  const auto position = [&] { return position_of(element.index, graph_.tensor(element.tensor).shape); };
  if (op == "Transpose") return through_transpose(graph_, node, position());
  if (op == "Concat") return through_concat(graph_, node, position());
  if (op == "Split") return through_split(node, element);
  if (op == "Slice") return through_slice(node, position());
  if (op == "Gather") return through_gather(node, element);
  if (op == "ScatterND") return through_scatter(node, element);
  if (op == "Expand") return Element{node.input(0), index_of(position(), graph_.tensor(node.input(0)).shape)};
  return Element{node.input(0), element.index};
}

Element ElementFinder::origin(Element element) {
  while (const std::optional<Element> earlier = source(element)) element = *earlier;
  return element;
}

double ElementFinder::constant(Element element) {
  const graph::Tensor& tensor = graph_.tensor(element.tensor);
  std::byte bytes[sizeof(double)];
  if (!constants_.read(tensor.constant, element.index, {bytes, graph::element_bytes(tensor.type)})) return kUnknown;
  if (tensor.type == DataType::float32) return load<float>(bytes);
  if (tensor.type == DataType::float64) return load<double>(bytes);
  if (tensor.type == DataType::int32) return load<std::int32_t>(bytes);
  if (tensor.type == DataType::int64) return load<std::int64_t>(bytes);
  if (tensor.type == DataType::boolean) return load<std::uint8_t>(bytes);
  return kUnknown;
}

// Slice bounds can be as large as their type allows, so they are cut to a size that no tensor reaches.
std::int64_t ElementFinder::integer(TensorId id, std::int64_t index) {
  const double value = constant({id, index});
  has_missed_integer_ = has_missed_integer_ || std::isnan(value);
  return std::isnan(value) ? 0 : static_cast<std::int64_t>(std::clamp(value, -0x1p50, 0x1p50));
}

Element ElementFinder::through_split(const Node& node, Element element) const {
  Position position = position_of(element.index, graph_.tensor(element.tensor).shape);
  const int axis = axis_of(node.integer("axis", 0), position);
  for (std::size_t part = 0; node.outputs[part] != element.tensor; ++part) {
    position[axis] += graph_.tensor(node.outputs[part]).shape[axis];
  }
  return {node.input(0), index_of(position, graph_.tensor(node.input(0)).shape)};
}

Element ElementFinder::through_slice(const Node& node, Position position) {
  const Shape& whole = graph_.tensor(node.input(0)).shape;
  for (std::int64_t i = 0; i < graph_.tensor(node.input(1)).shape.element_count(); ++i) {
    const int axis = axis_of(node.input(3) != kNone ? integer(node.input(3), i) : i, whole);
    const std::int64_t step = node.input(4) != kNone ? integer(node.input(4), i) : 1;
    const std::int64_t start = integer(node.input(1), i);
    const std::int64_t first = std::clamp<std::int64_t>(start < 0 ? start + whole[axis] : start, 0, whole[axis] - 1);
    position[axis] = first + position[axis] * step;
  }
  return {node.input(0), index_of(position, whole)};
}

Element ElementFinder::through_gather(const Node& node, Element element) {
  const Shape& data = graph_.tensor(node.input(0)).shape;
  const int axis = axis_of(node.integer("axis", 0), data);
  const std::int64_t inner = elements_after(axis, data);
  const std::int64_t picks = graph_.tensor(node.input(1)).shape.element_count();
  const std::int64_t pick = integer(node.input(1), element.index / inner % picks);
  if (pick < -data[axis] || pick >= data[axis]) fail("{} has the index {}, which is out of range", node.name, pick);
  const std::int64_t outer = element.index / inner / picks;
  return {node.input(0), (outer * data[axis] + (pick < 0 ? pick + data[axis] : pick)) * inner + element.index % inner};
}

// PyTorch writes an assignment to a slice as a ScatterND whose targets ascend, so a binary search finds the update.
// With targets in another order the search misses, and the head's formula then fails to match.
Element ElementFinder::through_scatter(const Node& node, Element element) {
  const Shape& data = graph_.tensor(element.tensor).shape;
  const Shape& targets = graph_.tensor(node.input(1)).shape;
  const int depth = static_cast<int>(targets[targets.rank() - 1]);
  const std::int64_t inner = elements_after(depth - 1, data);
  const Position position = position_of(element.index, data);
  const auto compare = [&](std::int64_t update) {
    std::int64_t difference = 0;
    for (int axis = 0; axis < depth && difference == 0; ++axis) {
      difference = integer(node.input(1), update * depth + axis) - position[axis];
    }
    return difference;
  };
  for (std::int64_t low = 0, high = graph_.tensor(node.input(2)).shape.element_count() / inner; low < high;) {
    const std::int64_t middle = (low + high) / 2;
    const std::int64_t difference = compare(middle);
    if (difference == 0) return {node.input(2), middle * inner + element.index % inner};
    if (difference < 0) low = middle + 1;
    if (difference > 0) high = middle;
  }
  return {node.input(0), element.index};
}

}  // namespace thimble::inspect
