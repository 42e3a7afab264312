// The list of kernels. The GPU and its twin both take a launch apart with dispatch(), so neither can miss one.
#pragma once

#include <type_traits>
#include <variant>

#include "cuda/kernels/cells.h"
#include "cuda/kernels/convolve.h"
#include "cuda/kernels/pixels.h"
#include "cuda/kernels/tensors.h"
#include "cuda/kernels/windows.h"

namespace thimble::cuda {

using Kernel = std::variant<Convolve, ConvolveGroups, Pool, PoolImages, FitPicture, Sample, ToPlanes, Rearrange,
                            Combine, MultiplyMatrices, SoftmaxLines, FindCells, GatherCells>;

struct Launch {
  Memory memory;
  int slots = 1;
  std::size_t tile = 0;  // For a Convolve, an index into kTileShapes.
};

template <std::size_t kTile = 0, class Runner>
void dispatch_tiles(const Convolve& layer, std::size_t tile, Runner& runner) {
  if constexpr (kTile < kTileShapes.size()) {
    constexpr TileShape kShape = kTileShapes[kTile];
    if (tile != kTile) return dispatch_tiles<kTile + 1>(layer, tile, runner);
    if (layer.uses_tensor_cores)
      return runner.run_blocks(ConvolveTiles<true, kShape.rows, kShape.groups, kShape.split>(layer));
    runner.run_blocks(ConvolveTiles<false, kShape.rows, kShape.groups, kShape.split>(layer));
  }
}

// Calls runner.run_indices() with a kernel whose threads are independent, and runner.run_blocks() with any other.
template <class Runner>
void dispatch(const Kernel& kernel, std::size_t tile, Runner& runner) {
  std::visit(
      [&](const auto& each) {
        using Each = std::decay_t<decltype(each)>;
        if constexpr (std::is_same_v<Each, Convolve>) {
          dispatch_tiles(each, tile, runner);
        } else if constexpr (std::is_same_v<Each, PoolImages> || std::is_same_v<Each, SoftmaxLines>) {
          runner.run_blocks(each);
        } else {
          runner.run_indices(each);
        }
      },
      kernel);
}

}  // namespace thimble::cuda
