// What all dot kernels share: the walk over tiles, repeats and runs. It is kernels/multiply-inl.h's, in words.
//
// An instruction set supplies a template Sums<kPixels, kPanels>, which keeps one tile of sums in registers:
//
//   Sums(panels, out)                 starts them
//   add_run(inputs, k, end, step)     adds words [k, end) of each pixel, times the weights from `step` on
//   store()                           writes them to `out`
#pragma once

#include "base/check.h"
#include "kernels/dot/dot_kernels.h"

#define THIMBLE_INLINE [[gnu::always_inline]] inline
// An array of vectors stays in registers only if every loop over it is unrolled.
#define THIMBLE_UNROLL _Pragma("GCC unroll 32")

namespace thimble::kernels {
namespace {  // NOLINT(cert-dcl59-cpp,misc-anonymous-namespace-in-header): each file must have a copy of its own.

template <class T>
THIMBLE_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
THIMBLE_INLINE void store_to(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// Of a panel of int8.
THIMBLE_INLINE const std::byte* weight_sums_of(const DotPanels& panels, int panel) {
  return panels.weights + panel * panels.stride_bytes + std::ptrdiff_t{panels.steps} * kStepBytes +
         offsetof(PanelNumbers, sums);
}

THIMBLE_INLINE const std::uint8_t* hazards_of(const DotPanels& panels) {
  return reinterpret_cast<const std::uint8_t*>(panels.weights) + std::ptrdiff_t{panels.steps} * kStepBytes +
         sizeof(PanelNumbers);
}

template <template <int, int> class Sums, int kTilePixels, int kTilePanels>
class TileWalk {
 public:
  static constexpr DotKernel kernel(double instructions_per_step) {
    return {kTilePixels, kTilePanels, instructions_per_step, multiply<>};
  }

 private:
  static constexpr int kHalfTilePixels = (kTilePixels + 1) / 2;

  template <int kPixels, int kPanels>
  [[gnu::noinline]] static void multiply_tile(const Tile& tile, const DotPanels& panels, Target out) {
    THIMBLE_DEBUG_CHECK(tile.pixels >= 1 && tile.pixels <= kPixels && tile.runs >= 1);
    THIMBLE_DEBUG_CHECK(tile.repeats == 1 || tile.advances != nullptr);
    for (int repeat = 0; repeat < tile.repeats; ++repeat, out.data += kTilePixels * out.stride) {
      Sums<kPixels, kPanels> sums(panels, out);
      std::ptrdiff_t step = 0;
      int run = 0;
      do {
        const float* inputs[kPixels];
        THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) inputs[p] = tile.inputs[run * kTilePixels + p];
        const std::ptrdiff_t start = repeat > 0 ? repeat * tile.advances[run] : 0;
        const std::ptrdiff_t length = tile.run_lengths[run];
        THIMBLE_DEBUG_CHECK(length >= 1);
        sums.add_run(inputs, start, start + length, step);
        step += length;
      } while (++run < tile.runs);
      THIMBLE_DEBUG_CHECK(step == panels.steps);
      sums.store();
    }
  }

  // Finds the smallest compiled tile that holds the panels, and then each tile's pixels.
  template <int kPanels = kTilePanels>
  static void multiply(const Tile* tiles, int count, const DotPanels& panels, Target sums) {
    THIMBLE_DEBUG_CHECK(panels.count >= 1 && panels.count <= kPanels);
    if constexpr (kPanels > 1) {
      if (panels.count < kPanels) return multiply<kPanels - 1>(tiles, count, panels, sums);
    }
    for (const Tile* tile = tiles; tile != tiles + count; ++tile) {
      if (tile->pixels > kHalfTilePixels) {
        multiply_tile<kTilePixels, kPanels>(*tile, panels, sums);
      } else if (tile->pixels > 1) {
        multiply_tile<kHalfTilePixels, kPanels>(*tile, panels, sums);
      } else {
        multiply_tile<1, kPanels>(*tile, panels, sums);
      }
      sums.data += sums.stride * tile->repeats * kTilePixels;
    }
  }
};

}  // namespace
}  // namespace thimble::kernels
