// The mean and the covariance of the inputs under a layer's filters, from a sample of their positions.
//
// A covariance takes the square of its columns in memory and their cube in time. So a layer's matrix is cut into
// blocks, one for each group and at most kMostBlockColumns wide, whose inputs are taken to be unrelated.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ops/window.h"
#include "tasks/quantize/layers.h"

namespace thimble::tasks::quantizer {

inline constexpr int kMostBlockColumns = 1152;

struct Block {
  std::size_t moment_bytes() const { return sizeof(float) * columns * (columns + 2); }

  int first_row = 0;
  int rows = 0;
  int first_column = 0;
  int columns = 0;
};

std::vector<Block> blocks_of(const Layer& layer);

// Where the inputs of one layer's columns lie in its input tensor, at some of its positions.
class Patches {
 public:
  // Takes up to `most` positions, spread over the whole tensor. Each `turn` takes others.
  Patches(const graph::Graph& shapes, const graph::Node& node, const Layer& layer, std::size_t most, std::size_t turn);

  std::size_t count() const { return count_; }
  // Writes count() values. `row` is any row of the group.
  void gather(std::span<const float> input, int row, int column, float* out) const;

 private:
  static constexpr std::ptrdiff_t kPadding = -1;

  const Layer& layer_;
  std::size_t count_ = 0;
  std::ptrdiff_t channel_stride_ = 1;
  std::vector<std::ptrdiff_t> offsets_;  // In channel 0: tap by tap, and position by position.
};

class Moments {
 public:
  explicit Moments(const Block& block);

  void add(const Patches& patches, std::span<const float> input);

  const Block& block() const { return block_; }
  std::size_t count() const { return count_; }
  double mean(int column) const { return shift_[column] + sums_[column] / static_cast<double>(count_); }
  double covariance(int a, int b) const;

 private:
  Block block_;
  std::size_t count_ = 0;
  // Subtracted from every input, so that a small variance is not lost beside a large mean: the first picture's mean.
  std::vector<float> shift_;
  std::vector<double> sums_;
  std::vector<float> products_;  // Only the upper triangle is right.
};

}  // namespace thimble::tasks::quantizer
