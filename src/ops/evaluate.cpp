#include "ops/evaluate.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "ops/registry.h"

namespace thimble::ops {
namespace {

std::vector<Value> evaluate_unnamed(const graph::Node& node, std::span<const TensorRef> inputs) {
  std::vector<TensorRef> outputs(node.outputs.size());
  Call call{checked_op(node), node, inputs, outputs};
  for (const TensorRef& input : inputs) computable_type(static_cast<std::int64_t>(input.type));
  const Definition definition = definition_of(call.op);
  definition.infer(call);

  std::vector<Value> results(outputs.size());
  bool has_elements = false;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (!call.has_output(index)) continue;
    results[index] = make_value(outputs[index].type, outputs[index].shape);
    outputs[index] = ref_of(results[index]);
    has_elements = has_elements || !results[index].bytes.empty();
  }
  if (!has_elements) return results;

  std::vector<std::byte> scratch(call.scratch.total_bytes(1));
  ThreadPool pool(1);
  Workspace workspace{scratch, pool};
  call.workspace = &workspace;
  definition.run(call);
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (!call.has_output(index)) continue;
    results[index].shape = outputs[index].shape;
    results[index].bytes.resize(bytes_of(outputs[index]));
  }
  return results;
}

}  // namespace

Value make_value(DataType type, const graph::Shape& shape) {
  const std::size_t bytes = graph::tensor_bytes(type, shape);
  Value value{type, shape, std::vector<std::byte>(std::max<std::size_t>(bytes, 1))};
  value.bytes.resize(bytes);
  return value;
}

Value read_constant(const graph::Tensor& tensor) {
  Value value = make_value(tensor.type, tensor.shape);
  if (!value.bytes.empty()) tensor.constant->read(0, value.bytes);
  return value;
}

TensorRef ref_of(const Value& value) { return {value.type, value.shape, const_cast<std::byte*>(value.bytes.data())}; }

std::vector<Value> evaluate(const graph::Node& node, std::span<const Value> inputs) {
  std::vector<TensorRef> refs(inputs.size());
  std::ranges::transform(inputs, refs.begin(), ref_of);
  return evaluate(node, refs);
}

std::vector<Value> evaluate(const graph::Node& node, std::span<const TensorRef> inputs) {
  try {
    return evaluate_unnamed(node, inputs);
  } catch (const Error& error) {
    fail_at(node, error);
  }
}

}  // namespace thimble::ops
