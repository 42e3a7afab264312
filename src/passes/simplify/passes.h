// The rewrites of simplify(), in the order in which it makes them.
#pragma once

#include "graph/graph.h"

namespace thimble::passes {

// DynamicQuantizeLinear, an integer product and its rescaling become DynamicFakeQuantize and a float product.
void lower_dynamic_quantisation(graph::Graph& graph);

// QuantizeLinear and DequantizeLinear become FakeQuantize, and nodes that only move the integers move floats.
void lower_static_quantisation(graph::Graph& graph);

// Removes each FakeQuantize whose input holds only values that it would leave alone.
void drop_idle_fake_quantisation(graph::Graph& graph);

// HardSigmoid, HardSwish and Gelu, from the arithmetic that exporters spell them out in.
void fuse_activations(graph::Graph& graph);

void fuse_layer_normalization(graph::Graph& graph);

// A Pad with zeros joins the Conv after it.
void merge_padding(graph::Graph& graph);

// BatchNormalization and arithmetic with a constant for each channel join the weights and bias before them.
void merge_channel_arithmetic(graph::Graph& graph);

// A strided ConvTranspose becomes a Conv and a DepthToSpace.
void lower_transposed_convolution(graph::Graph& graph);

// MatMul of matrices and the Add of its bias become Gemm.
void fuse_gemm(graph::Graph& graph);

}  // namespace thimble::passes
