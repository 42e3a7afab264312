// One walk through a program, with whole tensors. A dry pass launches nothing, and finds what memory is needed; the
// same code then makes the launches, so the two cannot disagree.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "cuda/device.h"
#include "plan/placement.h"
#include "program/program.h"

namespace thimble::cuda {

// On the device. A dry pass may come before there is an arena, so addresses are integers until they are used.
using Address = std::uintptr_t;

// Where the three parts of the device's memory start.
struct Regions {
  Address filters = 0;
  Address tables = 0;
  Address tensors = 0;
};

// What those parts hold.
struct Contents {
  struct Filters {
    program::WeightSpec spec;
    std::size_t offset;

    bool operator==(const Filters&) const = default;
  };

  std::vector<Filters> filters;
  std::size_t filter_bytes = 0;
  std::vector<std::byte> tables;  // Biases and other small constants, as they are to be uploaded.
  std::size_t tensor_bytes = 0;
};

class Pass {
 public:
  enum class Mode { dry, launching };

  Pass(const program::Program& program, Device& device, const kernels::KernelSet& host_kernels, const Regions& regions,
       Mode mode)
      : program_(program),
        device_(device),
        host_kernels_(host_kernels),
        is_dry_(mode == Mode::dry),
        regions_(regions),
        stored_(program.buffers.size()) {}

  bool is_dry() const { return is_dry_; }
  Device& device() const { return device_; }
  // They compute the tables that stages look values up in.
  const kernels::KernelSet& host_kernels() const { return host_kernels_; }
  Contents take_contents();

  template <class Kernel>
  void launch(const Kernel& kernel) const {
    const int count = checked_cast<int>(kernel.target.size());
    if (!is_dry_) device_.launch(kernel, count);
  }

  // In the layout of transposed_filters().
  const float* filters(const program::WeightSpec& spec);
  template <class T>
  T* table(std::span<const T> values) {
    return reinterpret_cast<T*>(add_table(std::as_bytes(values)));
  }

  Address take(std::size_t bytes);
  void give_back(Address start, std::size_t bytes);

  // Of a batch, only the first image is stored and computed.
  void store(const conv::View& output);
  void drop(const program::Buffer& buffer);
  // One image for each segment of a view whose tensors are stored.
  std::vector<Image> parts_of(const conv::View& view) const;

 private:
  struct Stored {
    Address start = 0;
    int height = 0;
    std::ptrdiff_t row_floats = 0;

    std::size_t bytes() const { return sizeof(float) * height * row_floats; }
  };

  Address add_table(std::span<const std::byte> bytes);

  const program::Program& program_;
  Device& device_;
  const kernels::KernelSet& host_kernels_;
  const bool is_dry_;
  const Regions regions_;
  Contents contents_;
  plan::Placement placement_;
  std::vector<Stored> stored_;  // For each of the program's buffers.
};

// Moves a pointer that may be a dry pass's.
template <class Float>
Float* advanced(Float* pointer, std::ptrdiff_t floats) {
  return reinterpret_cast<Float*>(reinterpret_cast<Address>(pointer) + sizeof(float) * floats);
}

}  // namespace thimble::cuda
