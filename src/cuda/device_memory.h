// A Device's memory with an owner, and its failures as exceptions.
#pragma once

#include <memory>
#include <string_view>

#include "base/error.h"
#include "cuda/device.h"

namespace thimble::cuda {

struct Release {
  Device* device = nullptr;

  void operator()(std::byte* memory) const { device->release(memory); }
};

using DeviceMemory = std::unique_ptr<std::byte, Release>;

// Null if there is not that much.
inline DeviceMemory try_allocate(Device& device, std::size_t bytes) { return {device.allocate(bytes), {&device}}; }

inline std::unique_ptr<Device> require(Opened opened) {
  if (opened.device == nullptr) fail("cannot use CUDA: {}", opened.failure);
  return std::unique_ptr<Device>(opened.device);
}

// Waits for the device, and throws if anything has failed since the last call.
inline void complete(Device& device, std::string_view action) {
  device.wait();
  if (const char* cause = device.frames().take_failure()) fail("cannot {} on the {}: {}", action, device.name(), cause);
}

}  // namespace thimble::cuda
