// How each of a program's buffers lies in the GPU's memory.
//
// By default it is as lowering has it: float32, with no gap between pixels or rows. The host's copy is always that. An
// image that is only ever read by its own pixels and channels is free to differ:
//
// - In half precision it is halves, in whole octets, if a convolution or pool reads it. So a head's logits, what the
//   CPU reads, and the arithmetic of a decoding stay in float32.
// - It is halves too if it is on a grid and a layer sums its levels. Those are then what is stored.
// - A picture takes four halves a pixel, if its convolutions can read two pixels as one.
// - A convolution's floats are padded to whole octets, so that it can store vectors.
// - Convolutions that read the same input in the same way are merged. They write one block, in which each one's image
//   is some of the channels, and the kernel knows nothing of it.
#pragma once

#include <vector>

#include "cuda/kernels/images.h"
#include "cuda/plan/arithmetic.h"
#include "plan/dataflow.h"
#include "program/program.h"

namespace thimble::cuda {

struct Stored {
  // Floats as lowering has them, or halves in whole octets.
  static Stored image(const conv::View& extents, bool is_half);

  std::size_t pixels() const { return std::size_t{1} * images * height * width; }
  int value_bytes() const { return is_half ? 2 : 4; }
  bool is_as_on_host() const { return !is_half && pixel_bytes == channels * 4; }

  // These take the offset of the block.
  Part part(const conv::Segment& segment, int row, std::size_t block_offset) const;
  Output output(std::size_t block_offset) const;

  int block = 0;  // The buffer whose memory it is in.
  std::size_t block_bytes = 0;
  std::size_t host_bytes = 0;

  // The rest is 0 for a whole tensor.
  int images = 0;
  int height = 0;
  int width = 0;
  int channels = 0;
  bool is_half = false;
  std::optional<float> scale;  // If the halves are levels.
  int pixel_bytes = 0;
  int first_channel = 0;  // Among the block's.
};

struct Storage {
  // Throws Error if a tensor is too large for the kernels' indices.
  Storage(const program::Program& program, const plan::Dataflow& flow, const std::vector<bool>& is_on_gpu,
          const Arithmetic& arithmetic);

  std::vector<Stored> buffers;
  std::vector<std::size_t> leaders;  // For each stage: the first of those that it is merged with, or itself.
};

// Throws Error unless kernels can address so many bytes.
void require_addressable(std::size_t bytes);

}  // namespace thimble::cuda
