// Small graphs written out node by node, with shapes inferred as they grow.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "ops/interpreter.h"

namespace thimble::testing {

using Integers = std::vector<std::int64_t>;
using Floats = std::vector<float>;
using Attributes = std::vector<std::pair<std::string, graph::Attribute>>;

// SplitMix64. Unlike the distributions of <random>, it gives the same numbers with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  // Both ends are included.
  std::int64_t between(std::int64_t least, std::int64_t most);
  bool one_in(int outcomes) { return between(1, outcomes) == 1; }
  float real(float least, float most);

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<std::int64_t>(choices.size()) - 1)];
  }

  // float32, from -magnitude to magnitude.
  ops::Value tensor(const graph::Shape& shape, float magnitude = 1);

 private:
  std::uint64_t next();

  std::uint64_t state_;
};

ops::Value floats(const graph::Shape& shape, const Floats& values);
ops::Value integers(const graph::Shape& shape, const Integers& values, DataType type = DataType::int64);
Floats as_floats(const ops::Value& value);
Integers as_integers(const ops::Value& value);

// The greatest difference, as a fraction of the greatest expected magnitude or of 1. Infinite if the shapes differ or
// only one side has a NaN.
double relative_error(const ops::Value& actual, const ops::Value& expected);

class TestGraph {
 public:
  graph::TensorId input(const graph::Shape& shape, DataType type = DataType::float32);
  graph::TensorId constant(const ops::Value& value);
  graph::TensorId list(const Integers& values);
  graph::TensorId scalar(float value);

  // Throws, and leaves the nodes as they were, if the node is not valid.
  std::vector<graph::TensorId> nodes(const std::string& op, int outputs, std::vector<graph::TensorId> inputs,
                                     Attributes attributes = {});
  graph::TensorId node(const std::string& op, std::vector<graph::TensorId> inputs, Attributes attributes = {}) {
    return nodes(op, 1, std::move(inputs), std::move(attributes))[0];
  }

  void output(graph::TensorId id);

  graph::Shape shape(graph::TensorId id) const { return graph.tensor(id).shape; }
  std::vector<graph::Shape> input_shapes() const;
  // One line a node, for failure messages.
  std::string describe() const;

  graph::Graph graph;
};

}  // namespace thimble::testing
