// The constants of a `.thimble` file. Kernels map the blocks instead; this is for whatever wants the plain values.
#pragma once

#include <memory>

#include "graph/graph.h"
#include "model/weight_store.h"

namespace thimble::model {

// `block` is lossless, suits `tensor` and lies inside the file.
graph::ConstantPtr make_packed_constant(std::shared_ptr<const InputFile> file, const graph::Tensor& tensor,
                                        const StoredBlock& block);

}  // namespace thimble::model
