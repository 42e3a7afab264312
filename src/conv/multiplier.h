// Multiplies tiles of pixels by one block of weights, in the arithmetic that their two types call for:
//
//   rows       weights    arithmetic
//   float32    float32    the matrix kernel
//   float32    narrow     the same, on a few panels at a time that are first widened into the thread's workspace
//   bytes      8 bits     a dot kernel, which leaves integer sums
//   16 bits    16 bits    a dot kernel, which leaves float sums
//
// Widening beside the kernel, and not inside it, is paid once for all the pixels of a task and adds no code to it.
#pragma once

#include <optional>

#include "conv/element.h"
#include "conv/narrow_weights.h"
#include "kernels/narrow.h"

namespace thimble::conv {

// The longest filter whose integer sums cannot overflow: each product, zero points and all, is within 255 * 255.
inline constexpr std::size_t kMostIntegerWeights = INT32_MAX / (UINT8_MAX * UINT8_MAX);

// Output channels [begin, end) of one group, where `begin` starts a panel.
struct Channels {
  int group = 0;
  int begin = 0;
  int end = 0;
  bool is_new = false;  // Their weights have not been read in this band, and are worth prefetching.

  int count() const { return end - begin; }
};

class Multiplier {
 public:
  // Where a thread widens weights, and which it has there.
  struct Widened {
    float* panels = nullptr;
    const void* source = nullptr;
  };

  Multiplier(const Filters& filters, Encoding encoding, Element input, const kernels::KernelSet& kernels);

  // If so, it is run by sum(), and otherwise by convolve().
  bool leaves_sums() const { return dot_ != nullptr; }
  bool widens() const { return narrow_ && dot_ == nullptr; }

  int tile_pixels() const { return dot_ != nullptr ? dot_->tile_pixels : kernels_.tile_pixels; }
  int tile_panels() const { return dot_ != nullptr ? dot_->tile_panels : kernels_.tile_panels; }
  // Of a panel as the kernel reads it, and of the whole block.
  std::size_t panel_bytes() const;
  std::size_t block_bytes() const;

  // For Widened::panels.
  std::size_t widened_floats(int channels) const;
  // From one pixel's sums to the next.
  int sums_stride(int channels) const;

  // For the cost model: one pixel times some channels, and making all the weights ready once.
  double pixel_ns(int channels) const;
  double readying_ns() const;

  // Writes to the tiles' outputs, the first channel at `output_offset`. `bias` is that of the first channel too.
  void convolve(std::span<const kernels::Tile> tiles, const void* weights, Channels channels, const float* bias,
                const kernels::Clamp* clamp, int output_offset, Widened& widened) const;

  // `sums` has room for the tiles' `pixels` rounded up to whole tiles, at a stride of at least sums_stride(). Unless
  // the tiles `are_new`, the last call had the same ones and the same `sums`, and what it left there is used again.
  void sum(std::span<const kernels::Tile> tiles, int pixels, const void* weights, Channels channels, bool are_new,
           kernels::Target sums) const;

 private:
  const Filters filters_;
  const int input_zero_point_;
  const kernels::KernelSet& kernels_;
  const kernels::DotKernel* dot_ = nullptr;
  std::optional<NarrowPanels> narrow_;
};

}  // namespace thimble::conv
