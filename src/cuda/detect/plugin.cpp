#include "cuda/detect/plugin.h"

#include <dlfcn.h>

#include "base/installation.h"
#include "cuda/device_memory.h"

namespace thimble::cuda {

std::unique_ptr<Device> open_plugin_device() {
  const std::string path = installed_file(kHelperFolder, "thimble-cuda.so",
                                          "the GPU needs it: build thimble where CUDA's nvcc is installed");
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const void* entry = library != nullptr ? dlsym(library, "thimble_cuda_plugin") : nullptr;
  if (entry == nullptr) fail("cannot load CUDA: {}", dlerror());
  const auto& [version, open] = *static_cast<const Plugin*>(entry);
  if (version != std::string_view(THIMBLE_VERSION))
    fail("{} is from thimble {}, and this is {}", path, version, THIMBLE_VERSION);
  return require(open(true));
}

}  // namespace thimble::cuda
