// The operators on whole tensors that the GPU has: Transpose, Split, Slice, Concat, Expand, arithmetic with
// broadcasting, MatMul and Softmax, on float32 tensors whose shapes are known.
#pragma once

#include <string>

#include "program/stage.h"

namespace thimble::cuda {

class Builder;

bool has_node_kernels(const program::Node& node, const graph::Graph& graph);

// As add_stage().
std::string add_node(Builder& builder, const program::Node& node);

}  // namespace thimble::cuda
