// What launches read and never write. Small tables are made with the plan, and belong to one input size. Weights are
// only described by it: they are packed when they are uploaded, and plans that describe the same ones share them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "conv/weights.h"
#include "cuda/kernels/memory.h"
#include "graph/constant.h"

namespace thimble::cuda {

class Tables {
 public:
  // Each returns the offset of what it has added, which is aligned to a vector.
  template <class T>
  std::ptrdiff_t add(std::span<const T> values) {
    return add_bytes(std::as_bytes(values));
  }
  // Padded with zeros to whole octets.
  std::ptrdiff_t add_octets(std::span<const float> values);

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::ptrdiff_t add_bytes(std::span<const std::byte> bytes);

  std::vector<std::byte> bytes_;
};

struct WeightBlock {
  enum class Layout {
    plain,
    grouped,       // As ConvolveGroups reads it.
    dense_floats,  // These two as Convolve does.
    dense_halves,
  };
  // One layer's filters, which become the block's outputs from `first_output` on.
  struct Source {
    graph::ConstantPtr constant;
    conv::Filters filters;
    bool is_transposed = false;
    int first_output = 0;
    std::vector<float> scales;  // If not empty, one for each filter, and what is packed is the levels.

    bool operator==(const Source&) const = default;
  };

  std::size_t bytes() const;
  bool operator==(const WeightBlock&) const = default;

  Layout layout = Layout::plain;
  std::vector<Source> sources;
  // Of a dense block: for each value of each run, which of a filter's weights multiplies it, or -1.
  std::vector<int> terms;
};

using ReadWeights = FunctionRef<std::vector<float>(const WeightBlock::Source& source)>;

// Throws Error if a weight is too large for a half.
std::vector<std::byte> pack(const WeightBlock& block, ReadWeights read);

class Weights {
 public:
  // Returns the block's offset.
  std::ptrdiff_t add(WeightBlock block);

  std::span<const WeightBlock> blocks() const { return blocks_; }
  std::ptrdiff_t offset_of(std::size_t block) const { return offsets_[block]; }
  std::size_t bytes() const { return bytes_; }
  bool operator==(const Weights&) const = default;

 private:
  std::vector<WeightBlock> blocks_;
  std::vector<std::ptrdiff_t> offsets_;
  std::size_t bytes_ = 0;
};

}  // namespace thimble::cuda
