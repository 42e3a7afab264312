// The GPU. CUDA and cuBLAS map hundreds of megabytes, so its engine is in a plug-in that only a run on the GPU loads.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "model/network.h"

namespace thimble::engine {

// The first GPU. Throws Error if the plug-in, its libraries, the driver or the GPU is missing.
std::unique_ptr<Engine> open_cuda(model::NetworkPtr network);

// Throws Error, naming each operator that the GPU has no kernel for. Starting CUDA takes a while, so this answers
// without it, even where the plug-in or the driver is missing.
void require_cuda_support(const program::Program& program);

}  // namespace thimble::engine
