// A network as tensors and nodes. Operators have the names, operands and attributes of the newest ONNX opset.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "graph/constant.h"
#include "graph/data_type.h"
#include "graph/shape.h"

namespace thimble::graph {

using TensorId = int;                  // An index into Graph::tensors.
inline constexpr TensorId kNone = -1;  // An optional operand that was left out.

// Until a graph is specialised, only its inputs and constants have a type and a shape.
struct Tensor {
  std::string name;
  DataType type = DataType::float32;
  Shape shape;
  bool shape_is_bound = false;  // The real shape depends on data; it has this rank and at most this many elements.
  ConstantPtr constant;
};

using Attribute = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>>;

struct Node {
  std::string op;
  std::string name;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<std::pair<std::string, Attribute>> attributes;

  // kNone if the operand is absent.
  TensorId input(std::size_t index) const { return index < inputs.size() ? inputs[index] : kNone; }

  const Attribute* find(std::string_view key) const;
  void set(std::string_view key, Attribute value);

  // Each returns `fallback` (or nothing) if the attribute is absent, and throws if it has another type.
  std::int64_t integer(std::string_view key, std::int64_t fallback) const;
  float real(std::string_view key, float fallback) const;
  std::string_view text(std::string_view key, std::string_view fallback) const;
  std::span<const std::int64_t> integers(std::string_view key) const;
  std::span<const float> reals(std::string_view key) const;
};

// An input or output. thimble computes float16 models in float32, so `declared_type` can differ from the tensor's.
struct Port {
  std::string name;
  TensorId tensor = kNone;
  DataType declared_type = DataType::float32;
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;  // Every node comes after the nodes that make its inputs.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::pair<std::string, std::string>> metadata;

  const Tensor& tensor(TensorId id) const { return tensors[static_cast<std::size_t>(id)]; }
  Tensor& tensor(TensorId id) { return tensors[static_cast<std::size_t>(id)]; }

  TensorId add(Tensor tensor);

  // Null if absent.
  const std::string* find_metadata(std::string_view key) const;
};

}  // namespace thimble::graph
