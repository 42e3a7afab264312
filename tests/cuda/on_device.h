// An array in a Device's memory, for tests and benchmarks.
#pragma once

#include <span>
#include <vector>

#include "cuda/device_memory.h"

namespace thimble::testing {

template <class T>
class OnDevice {
 public:
  OnDevice(cuda::Device& device, std::size_t count)
      : device_(device), count_(count), memory_(cuda::allocate(device, count * sizeof(T))) {}
  OnDevice(cuda::Device& device, const std::vector<T>& values) : OnDevice(device, values.size()) {
    device.upload(memory_.get(), static_cast<const void*>(values.data()), count_ * sizeof(T));
    cuda::complete(device, "upload");
  }

  T* data() const { return reinterpret_cast<T*>(memory_.get()); }
  std::span<T> span() const { return {data(), count_}; }

  std::vector<T> fetch(std::size_t count) const {
    std::vector<T> values(count);
    if (count > 0) device_.download(values.data(), data(), count * sizeof(T));
    cuda::complete(device_, "download");
    return values;
  }
  std::vector<T> fetch() const { return fetch(count_); }

 private:
  cuda::Device& device_;
  std::size_t count_;
  cuda::DeviceMemory memory_;
};

}  // namespace thimble::testing
