// Arithmetic between tensors, for the operators that are built from it.
#pragma once

#include "ops/call.h"

namespace thimble::ops {

// out[out_index] = a[a_index] op b[b_index]
void combine_elements(Op op, const TensorRef& out, std::int64_t out_index, const TensorRef& a, std::int64_t a_index,
                      const TensorRef& b, std::int64_t b_index);

// out = a op b, where both broadcast to `out`, and `a` may be `out` itself.
void combine_tensors(const Call& call, Op op, const TensorRef& out, const TensorRef& a, const TensorRef& b);

}  // namespace thimble::ops
