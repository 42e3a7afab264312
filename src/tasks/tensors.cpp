#include "tasks/tensors.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/float16.h"
#include "passes/fold.h"

namespace thimble::tasks {
namespace {

void check_input(const graph::Graph& graph, const graph::Port& port, DataType type, const graph::Shape& shape) {
  const graph::Tensor& declared = graph.tensor(port.tensor);
  if (type != declared.type && type != port.declared_type) {
    fail("input \"{}\" is {}, and the model takes {}", port.name, graph::type_name(type),
         graph::type_name(port.declared_type));
  }
  const auto agrees = [](std::int64_t given, std::int64_t wanted) {
    return given >= 0 && (wanted < 0 || given == wanted);
  };
  if (!std::ranges::equal(shape, declared.shape, agrees)) {
    fail("input \"{}\" is {}, and the model takes {}", port.name, shape.to_string(), declared.shape.to_string());
  }
}

std::size_t widened_bytes(DataType type, const graph::Shape& shape) {
  return type == DataType::float16 ? graph::tensor_bytes(DataType::float32, shape) : 0;
}

}  // namespace

TensorTask::TensorTask(Context context, model::NetworkPtr network)
    : session_(std::move(context), std::move(network)),
      inputs_claim_(session_.context().ledger(), "inputs", budget::Hold::standing),
      widening_claim_(session_.context().ledger(), "inputs", budget::Hold::standing) {}

void TensorTask::claim_inputs(std::span<const TensorView> inputs) {
  std::size_t bytes = 0;
  for (const TensorView& input : inputs)
    bytes += round_to_pages(graph::tensor_bytes(input.type, graph::Shape(input.shape)));
  inputs_claim_.resize(bytes);
}

void TensorTask::expect(std::span<const TensorView> inputs) {
  const graph::Graph& graph = session_.network().graph;
  if (inputs.size() != graph.inputs.size())
    fail("the model takes {} inputs, not {}", graph.inputs.size(), inputs.size());
  input_shapes_.clear();
  widened_.resize(inputs.size());
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const graph::Shape& shape = input_shapes_.emplace_back(inputs[i].shape);
    check_input(graph, graph.inputs[i], inputs[i].type, shape);
    const std::size_t widened = widened_bytes(inputs[i].type, shape);
    if (widened_[i].size() != widened) widened_[i] = Pages();
    bytes += round_to_pages(widened);
  }
  widening_claim_.resize(bytes);
  if (!session_.recall(input_shapes_))
    session_.adopt(input_shapes_, session_.lower_to_tensors(passes::specialise(graph, input_shapes_)));
}

void TensorTask::prepare(std::span<const TensorView> inputs) {
  expect(inputs);
  session_.prepare();
}

std::span<const TensorView> TensorTask::run(std::span<const TensorView> inputs) {
  prepare(inputs);
  input_data_.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::int64_t count = input_shapes_[i].element_count();
    if (inputs[i].data == nullptr && count > 0)
      fail("input \"{}\" has no data", session_.network().graph.inputs[i].name);
    input_data_.push_back(inputs[i].data);
    const std::size_t bytes = widened_bytes(inputs[i].type, input_shapes_[i]);
    if (bytes == 0) continue;
    if (widened_[i].size() == 0) widened_[i] = Pages(bytes);
    const auto* halves = static_cast<const std::uint16_t*>(inputs[i].data);
    std::transform(halves, halves + count, widened_[i].as<float>(),
                   [](std::uint16_t half) { return float16_to_float(half); });
    input_data_.back() = widened_[i].data();
  }
  session_.run({.tensors = input_data_});

  output_shapes_.resize(session_.executable().program().outputs.size());
  outputs_.clear();
  for (graph::Shape& shape : output_shapes_) {
    const ops::TensorRef output = session_.executable().output(outputs_.size());
    shape = output.shape;
    outputs_.push_back({output.type, {shape.begin(), shape.end()}, output.data});
  }
  return outputs_;
}

}  // namespace thimble::tasks
