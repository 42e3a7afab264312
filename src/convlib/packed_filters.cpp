#include "convlib/packed_filters.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/kernel_set.h"

namespace thimble::convlib {

conv::Filters filters_of(const Geometry& geometry) {
  return {.outputs = geometry.filters,
          .inputs = geometry.channels,
          .height = geometry.kernel_height,
          .width = geometry.kernel_width};
}

std::size_t packed_bytes(const Geometry& geometry, conv::Layout layout) {
  return checked_multiply(conv::packed_floats(filters_of(geometry), layout), sizeof(float));
}

PackedFilters::PackedFilters(const Geometry& geometry, conv::Layout layout, const float* plain,
                             std::span<const float> given_bias)
    : weights(packed_bytes(geometry, layout)), bias(geometry.filters + kernels::kPanel) {
  const conv::Filters filters = filters_of(geometry);
  weights.touch();
  for (int filter = 0; filter < filters.outputs; ++filter) {
    conv::pack_filter(filters, layout, filter, plain + filter * filters.floats_each(), weights.as<float>());
  }
  std::ranges::copy(given_bias, bias.begin());
}

}  // namespace thimble::convlib
