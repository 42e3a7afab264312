#include "ops/interpreter.h"

#include <optional>

#include "base/error.h"
#include "ops/evaluate.h"

namespace thimble::ops {
namespace {

// Holds each tensor from when it is made, or first read from its constant, until its last reader is done.
class Values {
 public:
  explicit Values(const graph::Graph& graph)
      : graph_(graph), values_(graph.tensors.size()), readers_left_(graph.tensors.size()) {
    for (const graph::Node& node : graph.nodes) {
      for (const graph::TensorId id : node.inputs) {
        if (id != graph::kNone) ++readers_left_[id];
      }
    }
    for (const graph::Port& port : graph.outputs) ++readers_left_[port.tensor];
  }

  void set(graph::TensorId id, Value value) {
    if (id != graph::kNone && readers_left_[id] > 0) values_[id] = std::move(value);
  }

  const Value& get(graph::TensorId id) {
    if (!values_[id]) {
      const graph::Tensor& tensor = graph_.tensor(id);
      if (!tensor.constant) fail("nothing gives the tensor \"{}\" a value", tensor.name);
      values_[id] = read_constant(tensor);
    }
    return *values_[id];
  }

  void release(graph::TensorId id) {
    if (id != graph::kNone && --readers_left_[id] == 0) values_[id].reset();
  }

 private:
  const graph::Graph& graph_;
  std::vector<std::optional<Value>> values_;
  std::vector<int> readers_left_;
};

void check_input(const graph::Port& port, DataType type, const Value& value) {
  if (value.type != type) {
    fail("the input \"{}\" is {}, and must be {}", port.name, graph::type_name(value.type), graph::type_name(type));
  }
  if (value.bytes.size() != graph::tensor_bytes(type, value.shape)) {
    fail("the input \"{}\" has {} bytes, which is not {}", port.name, value.bytes.size(), value.shape.to_string());
  }
}

}  // namespace

std::vector<Value> interpret(const graph::Graph& graph, const std::vector<Value>& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail("the graph takes {} inputs, and was given {}", graph.inputs.size(), inputs.size());
  }
  Values values(graph);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const graph::Port& port = graph.inputs[index];
    check_input(port, graph.tensor(port.tensor).type, inputs[index]);
    values.set(port.tensor, inputs[index]);
  }
  for (const graph::Node& node : graph.nodes) {
    std::vector<TensorRef> operands(node.inputs.size());
    for (std::size_t index = 0; index < operands.size(); ++index) {
      if (node.inputs[index] != graph::kNone) operands[index] = ref_of(values.get(node.inputs[index]));
    }
    std::vector<Value> results = evaluate(node, operands);
    for (const graph::TensorId id : node.inputs) values.release(id);
    for (std::size_t index = 0; index < results.size(); ++index) {
      values.set(node.outputs[index], std::move(results[index]));
    }
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const graph::Port& port : graph.outputs) outputs.push_back(values.get(port.tensor));
  return outputs;
}

}  // namespace thimble::ops
