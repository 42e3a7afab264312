// Walks the output channels of packed weights in pieces that the matrix kernel takes.
#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "kernels/kernel_set.h"

namespace thimble::conv {

// Calls body(first_channel, channels) over [begin, end), where `begin` starts a panel.
// Pieces are as equal as can be: four panels run faster as two and two than as three and one.
template <class Body>
void for_each_panel_group(const kernels::KernelSet& kernels, int begin, int end, const Body& body) {
  THIMBLE_DEBUG_CHECK(begin % kernels::kPanel == 0);
  while (begin < end) {
    const int panels_left = divide_up(end - begin, kernels::kPanel);
    const int panels = divide_up(panels_left, divide_up(panels_left, kernels.tile_panels));
    const int channels = std::min(panels * kernels::kPanel, end - begin);
    body(begin, channels);
    begin += channels;
  }
}

// Multiplies tiles by channels [begin, end) of `all`, which describes the weights from their first channel on.
inline void convolve_channels(const kernels::KernelSet& kernels, const kernels::Tile* tiles, int count,
                              const kernels::Panels& all, int begin, int end) {
  for_each_panel_group(kernels, begin, end, [&](int first, int channels) {
    kernels.convolve(tiles, count,
                     {.weights = all.weights + first / kernels::kPanel * all.stride,
                      .stride = all.stride,
                      .bias = all.bias + first,
                      .channels = channels,
                      .output_offset = all.output_offset + first,
                      .clamp = all.clamp,
                      .prefetches = all.prefetches && first + channels < all.channels});
  });
}

}  // namespace thimble::conv
