// MatMul and Gemm.
#include <algorithm>

#include "base/arithmetic.h"
#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"
#include "ops/matrix.h"

namespace thimble::ops {
namespace {

// A stack of matrices, each seen as [free axis][depth] whatever its order in memory.
struct Operand {
  Operand(const Shape& shape, bool depth_is_first) : stack(sub_shape(shape, 0, std::max(shape.rank() - 2, 0))) {
    const std::int64_t height = shape.rank() == 1 ? 1 : shape[shape.rank() - 2];
    const std::int64_t width = shape[shape.rank() - 1];
    const bool turned = depth_is_first && shape.rank() > 1;
    length = turned ? width : height;
    depth = turned ? height : width;
    stride = turned ? 1 : width;
    depth_stride = turned ? width : 1;
  }

  std::int64_t start(std::int64_t matrix, std::int64_t line) const { return matrix * length * depth + line * stride; }

  Shape stack;
  std::int64_t length;
  std::int64_t depth;
  std::int64_t stride;
  std::int64_t depth_stride;
};

struct Product {
  explicit Product(const Call& call)
      : left(call.input().shape, call.flag("transA")),
        right(call.input(1).shape, !call.flag("transB")),
        stack(broadcast(call, left.stack, right.stack)) {}

  // The three operands' matrix numbers.
  Loop matrices() const { return {stack, {&stack, &left.stack, &right.stack}}; }

  Operand left;
  Operand right;
  Shape stack;
};

// With fewer columns than this, most of each packed panel would be padding.
constexpr std::int64_t kLeastColumnsToPack = 4;

bool can_pack(const Call& call, const Product& product) {
  return call.simd != nullptr && call.input().type == DataType::float32 &&
         (call.bounded ||
          (product.left.depth > 0 && product.left.depth_stride == 1 && product.right.length >= kLeastColumnsToPack));
}

void multiply_packed(const Call& call, const Product& product) {
  constexpr std::int64_t kRowsPerTask = 192;  // A whole number of tiles, and enough to repay packing.
  const Operand& left = product.left;
  const Operand& right = product.right;
  const std::int64_t width = columns_per_pass(*call.simd);
  const std::int64_t passes = divide_up(right.length, width);
  const std::int64_t blocks = divide_up(left.length, kRowsPerTask) * passes;
  const std::int64_t block_cost = std::min(left.length, kRowsPerTask) * width * left.depth / 16;
  Loop loop = product.matrices();
  loop.add_axis(blocks, {0, 0, 0, 1});
  loop.for_each(call.pool(), block_cost, [&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      const std::int64_t row = run.at(3, i) / passes * kRowsPerTask;
      const std::int64_t column = run.at(3, i) % passes * width;
      const RightMatrix columns{.data = floats_of(call.input(1)) + right.start(run.at(2, i), column),
                                .depth = left.depth,
                                .columns = std::min(width, right.length - column),
                                .depth_stride = right.depth_stride,
                                .column_stride = right.stride,
                                .simd = call.simd,
                                .packed = call.thread_scratch<float>(run.thread)};
      columns.pack();
      columns.multiply(
          std::min(kRowsPerTask, left.length - row),
          {floats_of(call.input()) + left.start(run.at(1, i), row), left.depth},
          {floats_of(call.output()) + (run.at(0, i) * left.length + row) * right.length + column, right.length});
    }
  });
}

void multiply_plainly(const Call& call, const Product& product) {
  const Operand& left = product.left;
  const Operand& right = product.right;
  const TensorRef& a = call.input();
  const TensorRef& b = call.input(1);
  const std::int64_t size = left.length * right.length;
  Loop loop = product.matrices();
  loop.add_axis(size, {0, 0, 0, 1});
  loop.for_each(call.pool(), left.depth, [&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      std::int64_t from_a = left.start(run.at(1, i), run.at(3, i) / right.length);
      std::int64_t from_b = right.start(run.at(2, i), run.at(3, i) % right.length);
      Accumulator sum(a.type);
      for (std::int64_t k = 0; k < left.depth; ++k, from_a += left.depth_stride, from_b += right.depth_stride) {
        sum.add_product(a, from_a, b, from_b);
      }
      sum.store(call.output(), run.at(0, i) * size + run.at(3, i));
    }
  });
}

// out = alpha * out + beta * C
void finish_gemm(const Call& call) {
  const TensorRef& out = call.output();
  const float alpha = call.node.real("alpha", 1);
  const float beta = call.node.real("beta", 1);
  if (alpha != 1) rescale_row(floats_of(out), floats_of(out), 0, alpha, 0, count_of(out));
  if (!call.has_input(2) || beta == 0) return;
  const TensorRef& addend = call.input(2);
  Loop(out.shape, {&out.shape, &addend.shape}).for_each(call.pool(), 1, [&](const Loop::Run& run) {
    add_scaled_row(floats_of(out) + run.start[0], floats_of(addend) + run.start[1], run.step[1], beta, run.count);
  });
}

void infer_product(Call& call) {
  const bool is_gemm = call.op == Op::Gemm;
  for (const std::size_t index : {0, 1}) call.require_rank(index, is_gemm ? 2 : 1, is_gemm ? 2 : Shape::kMaxRank);
  for (const std::size_t index : {0, 1, 2}) call.require_type(index, is_gemm ? DataType::float32 : call.input().type);
  const Product product(call);
  if (!call.agree(product.left.depth, product.right.depth)) {
    fail("cannot multiply {} by {}", call.input().shape.to_string(), call.input(1).shape.to_string());
  }
  Shape shape = product.stack;
  if (call.input().shape.rank() > 1) shape.push_back(product.left.length);
  if (call.input(1).shape.rank() > 1) shape.push_back(product.right.length);
  call.set_output(call.input().type, shape);
  require_broadcasts_to(call, 2, shape);
  call.scratch.bytes_per_thread =
      can_pack(call, product) ? product.left.depth * columns_per_pass(*call.simd) * sizeof(float) : 0;
}

void run_product(const Call& call) {
  const Product product(call);
  can_pack(call, product) ? multiply_packed(call, product) : multiply_plainly(call, product);
  if (call.op == Op::Gemm) finish_gemm(call);
}

}  // namespace

Definition define_matmul(Op /*op*/) { return {infer_product, run_product, true}; }

}  // namespace thimble::ops
