// Kernels on whole float32 tensors, in the graph's own layout: what attention and a head's decoding are made of.
#pragma once

#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/warps.h"

namespace thimble::cuda {

inline constexpr int kMostAxes = 6;

// A tensor as a walk over some Axes meets it.
struct Strided {
  Address start;
  int strides[kMostAxes] = {};  // In floats. 0 broadcasts.
};

// The last is innermost, and those that a tensor lacks are 1.
struct Axes {
  int size() const {
    int product = 1;
    for (const Extent& extent : extents) product *= extent.size();
    return product;
  }

  // Where an index lies in each of two tensors.
  THIMBLE_DEVICE void locate(int index, const Strided& first, const Strided& second, int& in_first,
                             int& in_second) const {
    in_first = in_second = 0;
    THIMBLE_UNROLL
    for (int axis = kMostAxes - 1; axis >= 0; --axis) {
      const int position = extents[axis].take(index);
      in_first += position * first.strides[axis];
      in_second += position * second.strides[axis];
    }
  }

  Extent extents[kMostAxes];
};

// Transpose, Slice, Expand, and one part of a Split or Concat. An index for each value.
struct Rearrange {
  int indices() const { return axes.size(); }

  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    int from;
    int to;
    axes.locate(index, input, output, from, to);
    memory.written<float>(output.start.offset_bytes)[to] = memory.floats(input.start)[from];
  }

  Axes axes;
  Strided input;
  Strided output;
};

// An index for each value of the output.
struct Combine {
  int indices() const { return axes.size(); }

  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    int in_left;
    int in_right;
    axes.locate(index, left, right, in_left, in_right);
    memory.written<float>(output)[index] =
        combine(operation, memory.floats(left.start)[in_left], memory.floats(right.start)[in_right]);
  }

  Axes axes;
  Strided left;
  Strided right;
  std::ptrdiff_t output = 0;
  kernels::Binary operation = kernels::Binary::add;
};

// Products of row-major matrices. An index for each column of each four rows, so that a warp reads consecutive values
// of the right matrix and the same ones of the left.
struct MultiplyMatrices {
  static constexpr int kRows = 4;

  int indices() const { return matrices.size() * row_groups.size() * columns.size(); }

  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    const int column = columns.take(index);
    const int first_row = kRows * row_groups.take(index);
    int in_left;
    int in_right;
    matrices.locate(index, left, right, in_left, in_right);
    const float* a = memory.floats(left.start) + in_left;
    const float* b = memory.floats(right.start) + in_right + column;
    float sums[kRows] = {};
    for (int k = 0; k < depth; ++k) {
      const float value = b[k * columns.size()];
      THIMBLE_UNROLL
      for (int i = 0; i < kRows; ++i) sums[i] += a[least(first_row + i, rows - 1) * depth + k] * value;
    }
    float* results = memory.written<float>(output) + (index * rows + first_row) * columns.size() + column;
    THIMBLE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      if (first_row + i < rows) results[i * columns.size()] = sums[i];
    }
  }

  Axes matrices;
  Strided left;
  Strided right;
  std::ptrdiff_t output = 0;
  int rows = 0;
  int depth = 0;
  Extent row_groups;
  Extent columns;
};

// Along the middle axis of [outer][length][inner]. A warp for each line.
struct SoftmaxLines {
  static constexpr int kWarps = 4;

  int blocks() const { return (lines + kWarps - 1) / kWarps; }

  template <class Block>
  THIMBLE_DEVICE void operator()(const Memory& memory, Block& block) const {
    using Warp = typename Block::Warp;
    block.each_warp([&](Warp& warp) {
      block.wait_for_inputs();
      int outer = block.index() * kWarps + warp.index();
      if (outer >= lines) return;
      const int across = inner.take(outer);
      const int step = inner.size();
      const float* values = memory.floats(input) + outer * length * step + across;
      float* results = memory.written<float>(output) + outer * length * step + across;
      typename Warp::template Lanes<float> largest;
      typename Warp::template Lanes<float> total;
      warp.each_lane([&](int lane) {
        largest[lane] = -INFINITY;
        for (int i = lane; i < length; i += kLanes) largest[lane] = most(largest[lane], values[i * step]);
      });
      warp.reduce(largest, [](float a, float b) { return most(a, b); });
      warp.each_lane([&](int lane) {
        total[lane] = 0;
        for (int i = lane; i < length; i += kLanes) total[lane] += expf(values[i * step] - largest[lane]);
      });
      warp.reduce(total, [](float a, float b) { return a + b; });
      warp.each_lane([&](int lane) {
        for (int i = lane; i < length; i += kLanes)
          results[i * step] = expf(values[i * step] - largest[lane]) / total[lane];
      });
    });
  }

  Address input;
  std::ptrdiff_t output = 0;
  int lines = 0;
  int length = 0;
  Extent inner;
};

}  // namespace thimble::cuda
