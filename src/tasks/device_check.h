// A device checks itself. Few who work on thimble have a GPU, so a user's may be the first of its kind to run these
// kernels. Two small fixed networks run on it and on the CPU: one has a layer for each kernel, and each tile shape
// takes a turn at its convolutions; the other goes from a batch of pictures to boxes.
#pragma once

#include "tasks/context.h"

namespace thimble::tasks {

// Throws Error, naming the kernel, if the context's device disagrees with the CPU.
void check_device(const Context& context);

}  // namespace thimble::tasks
