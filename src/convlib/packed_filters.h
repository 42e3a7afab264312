// Weights and bias as the engine's kernels read them.
#pragma once

#include <span>
#include <vector>

#include "base/pages.h"
#include "conv/weights.h"
#include "convlib/geometry.h"

namespace thimble::convlib {

conv::Filters filters_of(const Geometry& geometry);

std::size_t packed_bytes(const Geometry& geometry, conv::Layout layout);

struct PackedFilters {
  PackedFilters() = default;
  PackedFilters(const Geometry& geometry, conv::Layout layout, const float* plain, std::span<const float> given_bias);

  Pages weights;
  std::vector<float> bias;
};

}  // namespace thimble::convlib
