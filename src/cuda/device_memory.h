// A Device's memory with an owner, and its failures as exceptions.
#pragma once

#include <memory>
#include <string_view>

#include "cuda/device.h"

namespace thimble::cuda {

struct Release {
  Device* device = nullptr;
  std::size_t bytes = 0;
  bool is_shared = false;

  void operator()(std::byte* memory) const;
};

using DeviceMemory = std::unique_ptr<std::byte, Release>;

// Null if there is not that much.
DeviceMemory try_allocate(Device& device, std::size_t bytes);
// These throw instead.
DeviceMemory allocate(Device& device, std::size_t bytes);
DeviceMemory allocate_shared(Device& device, std::size_t bytes);

// What all of this library's DeviceMemory holds on the device.
std::size_t allocated_bytes();

std::unique_ptr<Device> require(Opened opened);

// Waits for the device, and throws if anything has failed since the last call.
void complete(Device& device, std::string_view action);

}  // namespace thimble::cuda
