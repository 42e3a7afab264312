// A constant whose block in a `.thimble` file is in 8 or 16 bits. It reads as the floats that the block stands for, and
// offers the narrow values as its stored form, so the graph behaves as that of the file that was packed.
#pragma once

#include <memory>

#include "model/weight_store.h"

namespace thimble::model {

// `block` lies inside the file.
graph::ConstantPtr make_narrow_constant(std::shared_ptr<const InputFile> file, const StoredBlock& block);

}  // namespace thimble::model
