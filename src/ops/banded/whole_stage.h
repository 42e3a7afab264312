// Stages that run in one step, on whole tensors in their plain layout.
#pragma once

#include <memory>
#include <vector>

#include "ops/banded/stage.h"

namespace thimble::ops {

// Where one operand of a node is. With neither a row nor a constant, it was left out.
struct Operand {
  DataType type = DataType::float32;
  graph::Shape shape;
  int table_index = -1;
  graph::TensorId constant = graph::kNone;
  int shape_slot = -1;  // If `shape` is only a bound: where the real one is in Context::shapes.
};

class Kernel;

// `scratch_index` is a row of the kernel's scratch_bytes(), or -1 if it needs none.
std::unique_ptr<Stage> make_whole_stage(std::unique_ptr<Kernel> kernel, std::vector<Operand> inputs,
                                        std::vector<Operand> outputs, int scratch_index, std::size_t scratch_bytes);

// Copies a constant to the row at `table_index`.
std::unique_ptr<Stage> make_constant_stage(graph::TensorId constant, std::size_t bytes, int table_index);

}  // namespace thimble::ops
