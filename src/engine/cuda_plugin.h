// The GPU. CUDA's driver maps hundreds of megabytes, so its engine is in a plug-in that only a run on the GPU loads.
#pragma once

#include "engine/plugin.h"

namespace thimble::engine {

// Throws Error if the plug-in or its libraries are missing. The driver is not started until an engine is opened.
const Plugin& cuda_plugin();

}  // namespace thimble::engine
