// Tensors and their types, from ONNX's messages.
#pragma once

#include <cstdint>
#include <string>

#include "graph/graph.h"
#include "onnx/model_files.h"
#include "onnx/wire.h"

namespace thimble::onnx {

// Throws, naming the type, unless thimble has it.
DataType to_data_type(std::int64_t onnx_type);

// Reads a TensorProto. Only a small value is read now; a larger one stays in its file.
graph::Tensor read_tensor(const Message& tensor, ModelFiles& files);

struct Declaration {
  DataType type = DataType::float32;
  std::optional<graph::Shape> shape;
};

// Reads the type of a graph's input or output from its ValueInfoProto.
Declaration read_declaration(const Message& value);

}  // namespace thimble::onnx
