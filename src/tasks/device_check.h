// An engine is checked where it is to run. Few who work on thimble have a GPU, so a user's may be the first of its kind
// to run these kernels. Small fixed networks, with a layer for each kernel, are held to the CPU's plain loops, and each
// tile shape or algorithm takes a turn at their convolutions. A device also goes from a batch of pictures to boxes,
// beside the CPU's engine.
#pragma once

#include "tasks/context.h"

namespace thimble::tasks {

// Throws Error, naming the kernel, if the engine on which the context runs networks is wrong.
void check_engine(const Context& context);

}  // namespace thimble::tasks
