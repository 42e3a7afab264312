// What an operator sees of a node. The same shape rule serves planning, when only constants have values, and running,
// when shapes that depend on data are settled; so rules, like implementations, allocate nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.h"
#include "ops/elements.h"
#include "ops/operator.h"
#include "ops/operator_list.h"

namespace thimble::ops {

using graph::Shape;

// No tensor is larger, so the product of two sizes fits in 64 bits.
inline constexpr std::int64_t kMaxElements = INT32_MAX;

struct Scratch {
  std::size_t shared_bytes = 0;
  std::size_t bytes_per_thread = 0;

  std::size_t total_bytes(int threads) const;
};

struct Call {
  Op op;
  const graph::Node& node;
  std::span<const TensorRef> inputs;
  std::span<TensorRef> outputs;
  // Null asks for the reference arithmetic, which is the same on every CPU.
  const kernels::KernelSet* simd = nullptr;

  // While planning: some extents, or the values of a size operand, are only upper bounds. A rule then gives an upper
  // bound for each output axis, and leaves it to the run to find that extents disagree.
  bool bounded = false;
  bool first_input_is_bound = false;
  // While planning: the least values of the size operands, whose greatest are in `inputs`. Empty if all are known.
  std::span<const TensorRef> least;

  // Set by the rule.
  bool outputs_are_bounds = false;  // Starts equal to `bounded`.
  Scratch scratch;

  // While running.
  Workspace* workspace = nullptr;

  bool has_input(std::size_t index) const { return node.input(index) != graph::kNone; }
  bool has_output(std::size_t index) const { return index < outputs.size() && node.outputs[index] != graph::kNone; }
  const TensorRef& input(std::size_t index = 0) const;
  TensorRef& output(std::size_t index = 0) const { return outputs[index]; }
  // Does nothing if the node leaves that output out.
  void set_output(DataType type, const Shape& shape, std::size_t index = 0) const;

  // False if a size operand is known only within a range, or not at all.
  bool is_known(std::size_t index) const;
  // Whether two extents are equal, or could be once the data is known.
  bool agree(std::int64_t a, std::int64_t b) const { return a == b || bounded; }

  bool flag(std::string_view key, bool fallback = false) const { return node.integer(key, fallback ? 1 : 0) != 0; }
  // The attribute `axis`, for the first input.
  int axis(std::int64_t fallback) const;

  ThreadPool& pool() const { return workspace->pool; }
  template <class T>
  T* shared_scratch() const {
    return reinterpret_cast<T*>(workspace->scratch.data());
  }
  template <class T>
  T* thread_scratch(int thread) const {
    return reinterpret_cast<T*>(workspace->scratch.data() + scratch.total_bytes(thread));
  }

  // Each throws unless the operand, if present, is as the name says.
  void require_type(std::size_t index, DataType type) const;
  void require_real(std::size_t index) const;
  void require_integers(std::size_t index) const;
  void require_one_element(std::size_t index) const;
  void require_rank(std::size_t index, int least_rank, int most_rank = Shape::kMaxRank) const;
};

struct Definition {
  void (*infer)(Call&) = nullptr;
  void (*run)(const Call&) = nullptr;
  bool tuned = false;  // For float32.
  // Masks of the inputs whose values the rule reads. Axis operands must be constant. Size operands may depend on data
  // that has a range; where the rule can do without even that, they are also optional.
  unsigned axis_operands = 0;
  unsigned size_operands = 0;
  unsigned optional_operands = 0;
};

constexpr unsigned operand(unsigned index) { return 1U << index; }

// The rule of operators whose output is like their first input.
void infer_like_input(Call& call);

// An axis counted from the front. Throws unless -rank <= axis < rank.
int resolve_axis(std::int64_t axis, int rank);
// The same for a list of distinct axes.
Shape resolve_axes(const Shape& axes, int rank);
unsigned axis_mask(const Shape& axes);

// A short list of integers, such as a shape or some axes.
Shape integer_list(const TensorRef& tensor);

// The product of the extents of axes `begin` to `end` - 1.
std::int64_t product(const Shape& shape, int begin, int end);
Shape sub_shape(const Shape& shape, int begin, int end);
Shape joined(Shape front, const Shape& back);

// NumPy's rule.
Shape broadcast(const Call& call, const Shape& a, const Shape& b);
// Throws unless the input broadcasts to `shape` without enlarging it.
void require_broadcasts_to(const Call& call, std::size_t index, const Shape& shape);

// A tensor seen as [outer, length, inner] around one axis, or a range of axes.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis) : AxisSplit(shape, axis, axis + 1) {}
  AxisSplit(const Shape& shape, int begin, int end);

  std::int64_t lines() const { return outer * inner; }
  // The first element of a line; the others follow at steps of `inner`.
  std::int64_t start_of(std::int64_t line) const { return line / inner * length * inner + line % inner; }

  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

// Throws "the <key> "<value>" is not implemented".
[[noreturn]] void refuse_mode(std::string_view key, std::string_view value);

// The position of a text attribute's value among the words of `choices`, the first of which is the default.
int choice(const graph::Node& node, std::string_view key, std::string_view choices);

}  // namespace thimble::ops
