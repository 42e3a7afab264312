#include "cuda/device_memory.h"

#include <algorithm>
#include <atomic>

#include "base/byte_size.h"
#include "base/error.h"

namespace thimble::cuda {
namespace {

std::atomic<std::size_t> total_bytes = 0;

}  // namespace

void Release::operator()(std::byte* memory) const {
  if (is_shared) return device->release_shared(memory);
  device->release(memory);
  total_bytes -= bytes;
}

DeviceMemory try_allocate(Device& device, std::size_t bytes) {
  DeviceMemory memory(device.allocate(std::max<std::size_t>(bytes, 1)), {&device, bytes});
  if (memory) total_bytes += bytes;
  return memory;
}

DeviceMemory allocate(Device& device, std::size_t bytes) {
  DeviceMemory memory = try_allocate(device, bytes);
  if (memory) return memory;
  complete(device, "allocate memory");
  fail("cannot allocate {} on the {}: {} is free", format_byte_size(bytes), device.traits().name,
       format_byte_size(device.free_bytes()));
}

DeviceMemory allocate_shared(Device& device, std::size_t bytes) {
  DeviceMemory memory(device.allocate_shared(bytes), {&device, bytes, true});
  if (memory) return memory;
  complete(device, "allocate memory");
  fail("cannot allocate {} of the host's memory for the {}", format_byte_size(bytes), device.traits().name);
}

std::size_t allocated_bytes() { return total_bytes; }

std::unique_ptr<Device> require(Opened opened) {
  if (opened.device == nullptr) fail("cannot use CUDA: {}", opened.failure);
  return std::unique_ptr<Device>(opened.device);
}

void complete(Device& device, std::string_view action) {
  device.wait();
  if (const char* cause = device.take_failure()) fail("cannot {} on the {}: {}", action, device.traits().name, cause);
}

}  // namespace thimble::cuda
