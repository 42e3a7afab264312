// Which stages the GPU has kernels for, and a program rewritten so that it has them for as many as can be.
#pragma once

#include <optional>
#include <vector>

#include "cuda/kernels/epilogue.h"
#include "program/program.h"

namespace thimble::cuda {

// The same computation in plainer stages:
// - A head's projections are convolutions of their own, and the head reads their logits.
// - An epilogue is cut before a step that only the CPU has, so that only a Copy goes there.
// - The picture's stage is the first, and reads nothing else.
struct PlainProgram {
  explicit PlainProgram(const program::Program& original);

  program::Program program;
  std::vector<std::size_t> origins;  // For each stage, the original's that it is a part of.
};

// Nothing if the GPU lacks the function.
std::optional<Step> step_for(const ops::UnaryFunction& function);

// A head that gives boxes has kernels for its gate.
bool has_kernels(const program::Stage& stage, const graph::Graph& graph);

// Null unless it is a convolution with one group.
const program::Conv* dense_convolution_of(const program::Stage& stage);
// Null unless it is a head that gives boxes.
const program::Head* box_head_of(const program::Stage& stage);

// The images that a stage reads, those of its epilogue included.
std::vector<const conv::View*> views_read_by(const program::Stage& stage);

// 0 for a stage that is no convolution or matrix product.
double multiply_adds_of(const program::Stage& stage, const graph::Graph& graph);

}  // namespace thimble::cuda
