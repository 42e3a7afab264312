// What each dense convolution computes in.
//
// A half holds any whole number up to 2048, and a float32 any sum up to 2^24. So a layer with 8-bit weights, whose
// input is on one grid (program/grids.h), multiplies the levels themselves on tensor cores, and gets the CPU's integer
// sums. A quantised model's other layers stay in float32 even in half precision: there one tipped rounding grows into
// a different box.
#pragma once

#include <optional>
#include <vector>

#include "engine/plugin.h"
#include "program/grids.h"

namespace thimble::cuda {

// What the device and the caller allow.
struct TensorCores {
  bool for_integers = false;
  bool for_floats = false;
};

struct IntegerSums {
  float input_scale = 1;
  std::vector<float> filter_scales;
};

struct Arithmetic {
  Arithmetic(const program::Program& program, engine::PluginHost& host, TensorCores allowed);

  const program::Grids grids;
  const bool uses_halves;
  std::vector<std::optional<IntegerSums>> integer_sums;  // For each stage.
};

}  // namespace thimble::cuda
