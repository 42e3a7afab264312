// Nested loops over strided tensors, shared among threads. Broadcasting, transposing, slicing and tiling are all
// one of these with different strides.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "base/function_ref.h"
#include "ops/call.h"

namespace thimble::ops {

// Calls `body` on parts of 0 to `count` - 1, from several threads if that is worth waking them. `item_cost` is roughly
// the elements that one item touches. `body` must not throw.
using RangeBody = FunctionRef<void(std::int64_t begin, std::int64_t end, int thread)>;
void parallel_for(ThreadPool& pool, std::int64_t count, std::int64_t item_cost, RangeBody body);

// Shares out the lines of a tensor in strips of neighbours, whose elements lie side by side. Where lines are
// contiguous, each is a strip of its own.
inline constexpr std::int64_t kMaxStripLines = 256;
void for_each_strip(ThreadPool& pool, const AxisSplit& split,
                    FunctionRef<void(std::int64_t line, std::int64_t count)> body);

// Row-major strides, in elements.
graph::Shape strides_of(const graph::Shape& shape);

class Loop {
 public:
  static constexpr std::size_t kOperands = 4;
  using Offsets = std::array<std::int64_t, kOperands>;  // In elements, one for each operand.

  // A stretch of the innermost axis.
  struct Run {
    Offsets start;
    Offsets step;
    std::int64_t count;
    int thread;

    std::int64_t at(std::size_t operand, std::int64_t i) const { return start[operand] + i * step[operand]; }
  };
  using Body = FunctionRef<void(const Run&)>;

  Loop() = default;
  // Over `shape`, to which the shape of each operand broadcasts.
  Loop(const graph::Shape& shape, std::initializer_list<const graph::Shape*> operands);

  // Adds an axis inside the others. Axes that every operand crosses at one pace are merged.
  void add_axis(std::int64_t extent, const Offsets& steps);

  std::int64_t count() const;

  // In order, on this thread.
  void for_each(Body body) const { for_range(0, count(), 0, body); }
  // As parallel_for() does.
  void for_each(ThreadPool& pool, std::int64_t item_cost, Body body) const;

  // Copies the elements of operand 1, from `from_start` on, to those of operand 0, from `to_start` on.
  void copy(const Call& call, const TensorRef& to, std::int64_t to_start, const TensorRef& from,
            std::int64_t from_start) const;

 private:
  struct Axis {
    std::int64_t extent = 1;
    Offsets steps{};
  };
  static constexpr std::size_t kMaxAxes = 2 * std::size_t{graph::Shape::kMaxRank};

  void for_range(std::int64_t begin, std::int64_t end, int thread, Body body) const;
  bool copy_as_transpose(const Call& call, std::byte* to, const std::byte* from) const;

  std::array<Axis, kMaxAxes> axes_{};
  std::size_t last_ = 0;
};

}  // namespace thimble::ops
