// From a dense convolution to what its kernel needs: the list of runs, the steps that it fuses, and a tile.
#pragma once

#include <span>
#include <vector>

#include "cuda/kernels/convolve.h"
#include "program/stage.h"

namespace thimble::cuda {

// A picture in halves with this many bytes to a pixel is read two pixels at a time.
inline constexpr int kPairedPixelBytes = kVectorBytes / 2;

struct DenseInput {
  // Whether runs can point at it as it is. If not, it needs a copy first.
  bool is_readable(bool as_halves, float scale) const;

  std::vector<Part> parts;
  int images = 1;
  int height = 0;
  int width = 0;
};

struct DenseRuns {
  // `input` is readable.
  DenseRuns(const DenseInput& input, Slide y, Slide x, int out_height, int out_width);

  Convolve layer;  // Without its tables, weights, fused steps and output.
  std::vector<Run> runs;
  std::vector<int> terms;  // As WeightBlock has them.
};

// The start of an epilogue that the kernel can do itself, up to where a residual could follow.
struct Fusion {
  explicit Fusion(const program::Conv& layer);

  // The image that the next step adds, if that is what it does.
  const conv::View* next_addend() const;
  // Takes that step too, and a Relu after it, if the image is one that the kernel can add.
  void fuse_addend(const Part& image, const conv::View& output);

  std::vector<float> bias;
  FusedSteps steps;
  std::span<const program::Elementwise> rest;
};

// An index into kTileShapes: the largest tile that leaves each multiprocessor enough warps to hide its loads, and if
// even the smallest leaves too few, a split of the steps.
std::size_t tile_for(const Convolve& layer, int slots, int multiprocessors);

}  // namespace thimble::cuda
