#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "graph/graph.h"

namespace thimble::onnx {

// Reads an ONNX file's structure through a small buffer. Weights stay in the file, which the constants keep open.
// Every operator comes out in the form of the newest opset, and float16 becomes float32 except in Port::declared_type.
graph::Graph import_model(std::shared_ptr<const InputFile> file);
graph::Graph import_model(const std::string& path);

}  // namespace thimble::onnx
