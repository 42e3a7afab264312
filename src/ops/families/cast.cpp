// Conversion between element types.
#include "ops/families/families.h"
#include "ops/float_rows.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

void infer_cast(Call& call) {
  const DataType type = call.op == Op::CastLike ? call.input(1).type : computable_type(call.node.integer("to", 0));
  call.set_output(type, call.input().shape);
}

void run_cast(const Call& call) {
  const TensorRef& in = call.input();
  const TensorRef& out = call.output();
  if (in.type == out.type) return copy_all(out, in);
  parallel_for(call.pool(), count_of(in), 1, [&](std::int64_t begin, std::int64_t end, int) {
    if (in.type == DataType::uint8 && out.type == DataType::float32) {
      dequantise_row(floats_of(out) + begin, static_cast<const std::uint8_t*>(in.data) + begin, 0, 1, end - begin);
    } else {
      for (std::int64_t i = begin; i < end; ++i) copy_element(out, i, in, i);
    }
  });
}

}  // namespace

Definition define_cast(Op /*op*/) { return {infer_cast, run_cast}; }

}  // namespace thimble::ops
