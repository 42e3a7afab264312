// Writes graphs as ONNX files, so that tests can make their own models. Link the library `test_onnx_writer`.
#pragma once

#include <cstdint>
#include <string>

#include "graph/graph.h"

namespace thimble::testing {

// The nodes are written as they are, so they must be in the form of `opset`. An operator named "<domain>.<type>" goes
// into that domain. Tensors keep their names, unless a name is empty or taken.
std::string encode_onnx(const graph::Graph& graph, std::int64_t opset = 21);

void write_onnx(const graph::Graph& graph, const std::string& path, std::int64_t opset = 21);

}  // namespace thimble::testing
