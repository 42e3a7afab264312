#include "support/test_graph.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "ops/elements.h"
#include "ops/evaluate.h"

namespace thimble::testing {
namespace {

std::string describe_attribute(const graph::Attribute& attribute) {
  if (const auto* integer = std::get_if<std::int64_t>(&attribute)) return std::to_string(*integer);
  if (const auto* real = std::get_if<float>(&attribute)) return std::to_string(*real);
  if (const auto* text = std::get_if<std::string>(&attribute)) return *text;
  std::string text;
  if (const auto* list = std::get_if<Integers>(&attribute)) {
    for (const std::int64_t value : *list) text += format("{},", value);
  }
  return text;
}

}  // namespace

std::uint64_t Dice::next() {
  std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

std::int64_t Dice::between(std::int64_t least, std::int64_t most) {
  return least + static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(most - least + 1));
}

float Dice::real(float least, float most) {
  return least + (most - least) * static_cast<float>(next() >> 40) * 0x1p-24F;
}

ops::Value Dice::tensor(const graph::Shape& shape, float magnitude) {
  ops::Value value = ops::make_value(DataType::float32, shape);
  float* values = ops::floats_of(ops::ref_of(value));
  for (std::int64_t i = 0, count = shape.element_count(); i < count; ++i) values[i] = real(-magnitude, magnitude);
  return value;
}

ops::Value floats(const graph::Shape& shape, const Floats& values) {
  THIMBLE_CHECK(shape.element_count() == std::ssize(values));
  ops::Value value = ops::make_value(DataType::float32, shape);
  std::ranges::copy(values, ops::floats_of(ops::ref_of(value)));
  return value;
}

ops::Value integers(const graph::Shape& shape, const Integers& values, DataType type) {
  THIMBLE_CHECK(shape.element_count() == std::ssize(values));
  ops::Value value = ops::make_value(type, shape);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) ops::set_integer(ops::ref_of(value), i, values[i]);
  return value;
}

Floats as_floats(const ops::Value& value) {
  const ops::TensorRef ref = ops::ref_of(value);
  Floats values(value.shape.element_count());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(ops::real_at(ref, i));
  return values;
}

Integers as_integers(const ops::Value& value) {
  const ops::TensorRef ref = ops::ref_of(value);
  Integers values(value.shape.element_count());
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = ops::integer_at(ref, i);
  return values;
}

double relative_error(const ops::Value& actual, const ops::Value& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.shape != expected.shape || actual.type != expected.type) return kInfinity;
  const ops::TensorRef found = ops::ref_of(actual);
  const ops::TensorRef wanted = ops::ref_of(expected);
  double difference = 0;
  double magnitude = 1;
  for (std::int64_t i = 0, count = ops::count_of(wanted); i < count; ++i) {
    const double a = ops::real_at(found, i);
    const double b = ops::real_at(wanted, i);
    if (std::isnan(a) != std::isnan(b)) return kInfinity;
    if (a != b && !std::isnan(a)) difference = std::max(difference, std::abs(a - b));
    if (std::isfinite(b)) magnitude = std::max(magnitude, std::abs(b));
  }
  return difference / magnitude;
}

graph::TensorId TestGraph::input(const graph::Shape& shape, DataType type) {
  const std::string name = format("input{}", graph.inputs.size());
  const graph::TensorId id = graph.add({name, type, shape});
  graph.inputs.push_back({name, id, type});
  return id;
}

graph::TensorId TestGraph::constant(const ops::Value& value) {
  return graph.add(
      {format("c{}", graph.tensors.size()), value.type, value.shape, false, graph::make_constant(value.bytes)});
}

graph::TensorId TestGraph::list(const Integers& values) { return constant(integers({std::ssize(values)}, values)); }

graph::TensorId TestGraph::scalar(float value) { return constant(floats({}, {value})); }

std::vector<graph::TensorId> TestGraph::nodes(const std::string& op, int outputs, std::vector<graph::TensorId> inputs,
                                              Attributes attributes) {
  graph::Node node{op, format("n{}", graph.nodes.size()), std::move(inputs), {}, std::move(attributes)};
  for (int i = 0; i < outputs; ++i) node.outputs.push_back(graph.add({format("t{}", graph.tensors.size())}));
  ops::infer(graph, node);
  graph.nodes.push_back(node);
  return node.outputs;
}

void TestGraph::output(graph::TensorId id) {
  graph.outputs.push_back({graph.tensor(id).name, id, graph.tensor(id).type});
}

std::vector<graph::Shape> TestGraph::input_shapes() const {
  std::vector<graph::Shape> shapes;
  shapes.reserve(graph.inputs.size());
  for (const graph::Port& port : graph.inputs) shapes.push_back(shape(port.tensor));
  return shapes;
}

std::string TestGraph::describe() const {
  const auto operands = [&](const std::vector<graph::TensorId>& ids) {
    std::string text;
    for (const graph::TensorId id : ids) {
      text += id == graph::kNone ? " -" : format(" {}[{}]", graph.tensor(id).name, shape(id).to_string());
    }
    return text;
  };
  std::string text;
  for (const graph::Node& node : graph.nodes) {
    text += format("\n{} = {}{}", operands(node.outputs), node.op, operands(node.inputs));
    for (const auto& [key, value] : node.attributes) text += format(" {}={}", key, describe_attribute(value));
  }
  return text;
}

}  // namespace thimble::testing
