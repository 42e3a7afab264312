#include "pipeline/tensor_runner.h"

#include <algorithm>

#include "base/error.h"
#include "base/float16.h"

namespace thimble::pipeline {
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

std::size_t TensorRunner::compile(std::span<const TensorView> inputs) {
  const graph::Graph& graph = session_.network()->graph;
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
  session_.compile(input_shapes_);
  return bytes;
}

void TensorRunner::prepare(std::span<const TensorView> inputs, std::size_t caller_bytes) {
  caller_bytes_ = caller_bytes;
  session_.prepare(compile(inputs) + caller_bytes);
}

std::span<const TensorView> TensorRunner::run(std::span<const TensorView> inputs) {
  prepare(inputs, caller_bytes_);
  input_data_.clear();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::int64_t count = input_shapes_[i].element_count();
    if (inputs[i].data == nullptr && count > 0)
      fail("input \"{}\" has no data", session_.network()->graph.inputs[i].name);
    input_data_.push_back(inputs[i].data);
    const std::size_t bytes = widened_bytes(inputs[i].type, input_shapes_[i]);
    if (bytes == 0) continue;
    if (widened_[i].size() == 0) widened_[i] = Pages(bytes);
    const auto* halves = static_cast<const std::uint16_t*>(inputs[i].data);
    std::transform(halves, halves + count, widened_[i].as<float>(),
                   [](std::uint16_t half) { return float16_to_float(half); });
    input_data_.back() = widened_[i].data();
  }
  session_.run(input_data_, {});

  output_shapes_.resize(session_.program().outputs.size());
  outputs_.clear();
  for (graph::Shape& shape : output_shapes_) {
    const ops::TensorRef output = session_.executor().output(outputs_.size());
    shape = output.shape;
    outputs_.push_back({output.type, {shape.begin(), shape.end()}, output.data});
  }
  return outputs_;
}

}  // namespace thimble::pipeline
