// Each file in this folder defines one family of operators. These are functions because a table of function pointers
// would need relocating, which dirties its pages in every process.
#pragma once

#include "ops/call.h"

namespace thimble::ops {

Definition define_attention(Op op);
Definition define_binary(Op op);
Definition define_cast(Op op);
Definition define_control(Op op);
Definition define_convolution(Op op);
Definition define_einsum(Op op);
Definition define_gather(Op op);
Definition define_generate(Op op);
Definition define_matmul(Op op);
Definition define_normalise(Op op);
Definition define_pad(Op op);
Definition define_pool(Op op);
Definition define_quantise(Op op);
Definition define_rearrange(Op op);
Definition define_recurrent(Op op);
Definition define_reduce(Op op);
Definition define_reshape(Op op);
Definition define_resize(Op op);
Definition define_sample(Op op);
Definition define_select(Op op);
Definition define_slice(Op op);
Definition define_softmax(Op op);
Definition define_unary(Op op);

}  // namespace thimble::ops
