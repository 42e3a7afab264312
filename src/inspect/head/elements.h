// Follows single elements of tensors backwards through a specialised graph, without running it.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "inspect/head/constant_reader.h"

namespace thimble::inspect {

// Stands for a number that cannot be told without running the graph.
constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

struct Element {
  graph::TensorId tensor = graph::kNone;
  std::int64_t index = 0;  // Row-major.

  bool operator==(const Element&) const = default;
};

// A position in a tensor, one entry for each axis.
using Position = graph::Shape;

Position position_of(std::int64_t index, const graph::Shape& shape);

// Broadcasts as ONNX does, so `position` can belong to a larger tensor.
std::int64_t index_of(const Position& position, const graph::Shape& shape);

// Counts a negative axis from the end.
inline int axis_of(std::int64_t axis, const graph::Shape& shape) {
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

// True for the two operators that stand for quantisation.
bool is_rounding(const graph::Node& node);

// True if the node only copies or rounds elements, to places that do not depend on the graph's input.
bool only_moves(const graph::Graph& graph, const graph::Node& node);

class ElementFinder {
 public:
  // It borrows both.
  ElementFinder(const graph::Graph& graph, ConstantReader& constants);

  const graph::Graph& graph() const { return graph_; }

  // Null for graph inputs and constants.
  const graph::Node* producer(graph::TensorId id) const { return producers_[static_cast<std::size_t>(id)]; }

  // The element that this one is a copy of, one node back. Nothing unless its producer only moves, by
  // indices that can be read.
  std::optional<Element> source(Element element);

  // The same, as far back as it goes.
  Element origin(Element element);

  // An element of a constant. Not a number if its type is none that decoding uses, or if it costs too much.
  double constant(Element element);

 private:
  Element through(const graph::Node& node, Element element);
  std::int64_t integer(graph::TensorId id, std::int64_t index);
  Element through_split(const graph::Node& node, Element element) const;
  Element through_slice(const graph::Node& node, Position position);
  Element through_gather(const graph::Node& node, Element element);
  Element through_scatter(const graph::Node& node, Element element);

  const graph::Graph& graph_;
  ConstantReader& constants_;
  std::vector<const graph::Node*> producers_;
  std::vector<bool> is_moved_;
  bool has_missed_integer_ = false;  // Within one call of source().
};

}  // namespace thimble::inspect
