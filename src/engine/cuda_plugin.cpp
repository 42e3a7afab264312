#include "engine/cuda_plugin.h"

#include "base/plugin.h"
#include "engine/plugin.h"

namespace thimble::engine {

std::unique_ptr<Engine> open_cuda(model::NetworkPtr network) {
  const void* entry = load_plugin_entry({.name = "thimble-cuda.so",
                                         .entry = "thimble_cuda_plugin",
                                         .subject = "CUDA",
                                         .advice = "the GPU needs it: build thimble where CUDA's nvcc is installed"});
  return open_engine(*static_cast<const Plugin*>(entry), std::move(network));
}

}  // namespace thimble::engine
