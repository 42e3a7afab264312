// Precision, as a pass over a program: it gives each layer its arithmetic and each image its type. It comes before
// planning, because it can change answers, and a budget must not.
//
// Lowering leaves everything in float32, with a quantised model's roundings as steps of epilogues. Then:
//
//   1. Each dense layer chooses. With 8-bit weights and an input that is on one grid, it sums integers. In half
//      precision, on a CPU that has it, it multiplies 16-bit floats. Any other computes in float32.
//   2. An image is stored narrow if that suits all its readers: as bytes if it is on a grid, which changes no value,
//   and
//      as 16-bit floats if a layer that computes in them is among the readers.
//   3. A layer whose input is still not as it needs gets a Copy before it, which converts.
//
// For example, in Conv -> Relu -> FakeQuantize -> x, where a Conv with int8 weights and a Softmax both read x, the
// Softmax keeps x in floats and the Conv reads a copy in bytes. Without the Softmax, the first Conv writes bytes.
#pragma once

#include "program/program.h"

namespace thimble::program {

// What half precision rounds weights to, for these kernels.
conv::Encoding half_encoding(const kernels::KernelSet& kernels);

void narrow(Program& program, bool in_half_precision, const kernels::KernelSet& kernels);

// Such as "int8" or "float32, float16 weights".
std::string describe_types(const Stage& stage);

}  // namespace thimble::program
