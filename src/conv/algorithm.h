// Convolution algorithms behind one interface. Each computes any band of output rows from the input rows under it,
// states its workspace and cost beforehand, and gives the same bits whatever the band and the number of threads.
#pragma once

#include <cstddef>
#include <memory>

#include "base/function_ref.h"
#include "conv/cost.h"
#include "conv/problem.h"
#include "conv/workers.h"
#include "kernels/kernel_set.h"

namespace thimble::conv {

// Output that has just been written, and is still in the cache of the thread that wrote it.
struct Patch {
  Cursor start;
  int pixels = 0;  // All in one row.
  int first_channel = 0;
  int channels = 0;
  // Where it is, unless it is floats that are in their place already. What a dot kernel leaves has no bias or clamp.
  kernels::Target staged;
};

struct Operands {
  RowTable table = nullptr;
  const void* weights = nullptr;  // In the algorithm's layout and encoding.
  const float* bias = nullptr;    // Readable for a panel beyond the last channel.
  FunctionRef<void(const Patch&)> finish;
  const kernels::Clamp* clamp = nullptr;  // Applied before `finish`.
};

class Algorithm {
 public:
  virtual ~Algorithm() = default;

  virtual const char* name() const = 0;
  virtual Layout layout() const = 0;
  // Within an image, a band must start at a multiple of this.
  virtual int row_multiple() const { return 1; }
  // For each thread.
  virtual std::size_t workspace_bytes() const = 0;
  virtual Cost cost() const = 0;

  // Writes `rows` of the output and passes every part of them to `finish` once. Allocates nothing.
  virtual void run(Rows rows, const Operands& operands, const Workers& workers) const = 0;
};

// Each keeps a reference to `problem`, whose output is strided.
// conv/multiplier.h lists the types of input that go with each encoding, and conv/tiler.h what else it must be.
std::unique_ptr<Algorithm> make_direct(const Problem& problem, const kernels::KernelSet& kernels,
                                       Encoding encoding = Encoding::float32);
// The input must not repeat columns.
std::unique_ptr<Algorithm> make_depthwise(const Problem& problem, const kernels::KernelSet& kernels);
// For views of floats, and filters that have the layout. Dilations are 1, and the strides are the layout's. With
// winograd4_folded the input is packed. winograd4 can also read panels of a narrow encoding, and transform them itself.
std::unique_ptr<Algorithm> make_winograd(const Problem& problem, Layout layout, const kernels::KernelSet& kernels,
                                         Encoding encoding = Encoding::float32);

}  // namespace thimble::conv
