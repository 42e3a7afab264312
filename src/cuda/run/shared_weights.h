// Weights on the device. Engines whose plans describe the same ones, such as a server's workers, share one copy.
#pragma once

#include <memory>

#include "cuda/device_memory.h"
#include "cuda/plan/constants.h"
#include "engine/plugin.h"

namespace thimble::cuda {

struct SharedWeights {
  Weights description;
  std::unique_ptr<Device> device;  // Their own, since they can outlive the engine that uploaded them.
  DeviceMemory memory;
};

// Null unless someone holds them. Safe for many threads.
std::shared_ptr<const SharedWeights> find_weights(const Weights& description);
// Uploads them, unless someone holds them already. Safe for many threads.
std::shared_ptr<const SharedWeights> acquire_weights(const Weights& description, engine::PluginHost& host);

}  // namespace thimble::cuda
