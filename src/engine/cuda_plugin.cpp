#include "engine/cuda_plugin.h"

#include "base/plugin.h"

namespace thimble::engine {

const Plugin& cuda_plugin() {
  return *static_cast<const Plugin*>(load_plugin_entry(
      {.name = "thimble-cuda.so",
       .entry = "thimble_cuda_plugin",
       .subject = "CUDA",
       .advice = "the GPU needs it, and the wheel has none: build thimble where CUDA's nvcc is installed"}));
}

}  // namespace thimble::engine
