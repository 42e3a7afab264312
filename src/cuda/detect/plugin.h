// CUDA and cuBLAS map hundreds of megabytes, so they are in a plug-in that only a run on the GPU loads.
#pragma once

#include <memory>

#include "cuda/device.h"

namespace thimble::cuda {

// The first GPU. Throws if the plug-in, its libraries, the driver or the GPU is missing.
std::unique_ptr<Device> open_plugin_device();

}  // namespace thimble::cuda
