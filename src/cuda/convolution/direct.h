// The engine's kernel on tensors that are the caller's: packed NHWC floats, at any address that suits a float. For
// tensor cores, the input is first rounded to halves, in the workspace.
#pragma once

#include <span>

#include "convlib/geometry.h"
#include "cuda/device_memory.h"
#include "cuda/plan/constants.h"
#include "cuda/plan/dense.h"

namespace thimble::cuda {

class DirectConvolution {
 public:
  // False if a tensor is too large for the kernel's indices.
  static bool supports(const convlib::Geometry& geometry);

  DirectConvolution(const convlib::Geometry& geometry, bool uses_halves);

  std::size_t workspace_bytes() const;
  std::size_t weight_bytes() const { return block_.bytes(); }
  // With those that fill up tiles and steps.
  double multiply_adds() const;

  // `bias` may be empty. The device must outlive this.
  void load(Device& device, const float* weights, std::span<const float> bias);
  // The workspace is aligned to 16 bytes.
  void queue(const float* input, float* output, std::byte* workspace);
  // Whether an input since the last call was too large for a half. The device must have finished.
  bool take_overflow();

 private:
  Part part_of_input(bool is_half, bool reads_vectors) const;
  DenseRuns runs_for(bool reads_vectors) const;
  Sample rounding(const float* input, std::byte* workspace) const;

  const convlib::Geometry geometry_;
  const bool uses_halves_;
  const conv::View input_;
  const conv::View output_;
  const WeightBlock block_;
  Convolve aligned_layer_;
  Convolve unaligned_layer_;
  Device* device_ = nullptr;
  DeviceMemory weights_;
  DeviceMemory tables_;
  DeviceMemory mailbox_;
};

}  // namespace thimble::cuda
