// Operators that permute or repeat axes. Each is one strided copy.
#include "base/arithmetic.h"
#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

Shape permuted(const Shape& shape, const Shape& order) {
  Shape result;
  for (const std::int64_t axis : order) result.push_back(shape[static_cast<int>(axis)]);
  return result;
}

// Transposes the input, seen as having the shape `view`.
void copy_permuted(const Call& call, const Shape& view, const Shape& order) {
  const Shape shape = permuted(view, order);
  const Shape to = strides_of(shape);
  const Shape from = permuted(strides_of(view), order);
  Loop loop;
  for (int axis = 0; axis < shape.rank(); ++axis) loop.add_axis(shape[axis], {to[axis], from[axis]});
  loop.copy(call, call.output(), 0, call.input(), 0);
}

Shape order_of(const Call& call) {
  const int rank = call.input().shape.rank();
  Shape order = resolve_axes(Shape(call.node.integers("perm")), rank);
  if (order.rank() == 0) {
    for (int axis = rank - 1; axis >= 0; --axis) order.push_back(axis);
  }
  if (order.rank() != rank) fail("perm has {} axes, and the input has {}", order.rank(), rank);
  return order;
}

void infer_transpose(Call& call) { call.set_output(call.input().type, permuted(call.input().shape, order_of(call))); }

void run_transpose(const Call& call) { copy_permuted(call, call.input().shape, order_of(call)); }

bool has_channels_first(const Call& call) { return choice(call.node, "mode", "DCR CRD") == 1; }

void infer_blocks(Call& call) {
  call.require_rank(0, 4, 4);
  has_channels_first(call);
  const Shape& in = call.input().shape;
  const std::int64_t block = call.node.integer("blocksize", 0);
  if (block < 1 || block > INT16_MAX) fail("a blocksize of {} is out of range", block);
  const bool to_space = call.op == Op::DepthToSpace;
  if (!call.agree(to_space ? in[1] % (block * block) : in[2] % block + in[3] % block, 0)) {
    fail("{} does not divide into blocks of {}", in.to_string(), block);
  }
  call.set_output(call.input().type, to_space ? Shape{in[0], in[1] / (block * block), in[2] * block, in[3] * block}
                                              : Shape{in[0], in[1] * block * block, in[2] / block, in[3] / block});
}

void run_blocks(const Call& call) {
  const Shape& in = call.input().shape;
  const Shape& out = call.output().shape;
  const std::int64_t block = call.node.integer("blocksize", 0);
  if (call.op == Op::SpaceToDepth) {
    copy_permuted(call, {in[0], in[1], out[2], block, out[3], block},
                  has_channels_first(call) ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4});
  } else if (has_channels_first(call)) {
    copy_permuted(call, {in[0], out[1], block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3});
  } else {
    copy_permuted(call, {in[0], block, block, out[1], in[2], in[3]}, {0, 3, 4, 1, 5, 2});
  }
}

void infer_expand(Call& call) {
  call.set_output(call.input().type, broadcast(call, call.input().shape, integer_list(call.input(1))));
}

void run_expand(const Call& call) {
  const TensorRef& out = call.output();
  Loop(out.shape, {&out.shape, &call.input().shape}).copy(call, out, 0, call.input(), 0);
}

void infer_tile(Call& call) {
  Shape shape = call.input().shape;
  const Shape repeats = integer_list(call.input(1));
  if (repeats.rank() != shape.rank()) fail("{} repeats do not suit an input of {}", repeats.rank(), shape.to_string());
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = checked_multiply(shape[axis], repeats[axis]);
  call.set_output(call.input().type, shape);
}

void run_tile(const Call& call) {
  const Shape& in = call.input().shape;
  const Shape& out = call.output().shape;
  const Shape from = strides_of(in);
  const Shape to = strides_of(out);
  Loop loop;
  for (int axis = 0; axis < in.rank(); ++axis) {
    loop.add_axis(out[axis] / in[axis], {to[axis] * in[axis], 0});
    loop.add_axis(in[axis], {to[axis], from[axis]});
  }
  loop.copy(call, call.output(), 0, call.input(), 0);
}

}  // namespace

Definition define_rearrange(Op op) {
  switch (op) {
    case Op::Transpose:
      return {infer_transpose, run_transpose, true};
    case Op::Expand:
      return {.infer = infer_expand, .run = run_expand, .tuned = true, .size_operands = operand(1)};
    case Op::Tile:
      return {.infer = infer_tile, .run = run_tile, .tuned = true, .size_operands = operand(1)};
    default:
      return {infer_blocks, run_blocks, true};
  }
}

}  // namespace thimble::ops
