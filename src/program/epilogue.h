// The elementwise operators that follow a stage, as data. An engine applies them in order to each value that the stage
// has just made, so that no tensor between them is ever stored. For example, a residual block's
//
//   Conv -> Sigmoid -> Mul (by the Conv's own output) -> Add (of the block's input)
//
// is one Conv stage with the epilogue {Apply{silu}, WithImage{add, the view of the block's input}}.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "conv/view.h"
#include "kernels/kernel_set.h"
#include "ops/unary_function.h"

namespace thimble::program {

// A function that every engine has a kernel for.
struct Apply {
  kernels::Unary function;
};

// Any other function of one value.
struct ApplyGeneral {
  ops::UnaryFunction function;
};

// Rounds to one of at most 256 levels and goes on from there. So few values can follow that any arithmetic on them is
// one table. The formula is kept in place of the table, since its last bits depend on the kernels that compute it.
struct LookUp {
  // A constant, or an earlier value of the formula: 0 is the rounded input, and i + 1 the result of step i.
  struct Operand {
    int value = -1;  // -1 for the constant.
    float constant = 0;
  };
  struct Step {
    kernels::Unary unary;                   // Of `left`, unless there is a `binary`.
    std::optional<kernels::Binary> binary;  // Of `left` and `right`.
    Operand left;
    Operand right;
  };

  kernels::Unary levels;  // Its function is look_up. It has no table.
  std::vector<Step> formula;
};

// The last step's result at each level, from the lowest.
std::vector<float> tabulate(const LookUp& look_up, const kernels::KernelSet& kernels);

// An operation with a second value.
struct WithConstants {
  kernels::Binary operation = kernels::Binary::add;
  bool is_reversed = false;      // The second value is the left operand.
  std::vector<float> constants;  // One, or one for each channel.
};
struct WithImage {
  kernels::Binary operation = kernels::Binary::add;
  bool is_reversed = false;
  // Has the output's extents, with strides of 0 where it is broadcast, and the output's channels or one.
  // It repeats no columns.
  conv::View image;
};

using Elementwise = std::variant<Apply, ApplyGeneral, LookUp, WithConstants, WithImage>;
using Epilogue = std::vector<Elementwise>;

}  // namespace thimble::program
