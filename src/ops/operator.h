// Operators on whole, row-major tensors. They fold constants, run whatever has no banded form, and are the oracle
// for what has one.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "graph/graph.h"
#include "ops/value_range.h"

namespace thimble {
class ThreadPool;
namespace kernels {
struct KernelSet;
}
}  // namespace thimble

namespace thimble::ops {

struct TensorRef {
  DataType type = DataType::float32;
  graph::Shape shape;
  void* data = nullptr;  // Null for an operand that was left out.
};

struct Workspace {
  std::span<std::byte> scratch;  // Aligned to 64 bytes; its contents are undefined.
  ThreadPool& pool;
};

// One node, ready to run. It refers to the node but not to its graph, and many threads may run it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::size_t scratch_bytes(int /*threads*/) const { return 0; }

  // False for a plain loop, written to be read rather than to be quick.
  virtual bool is_tuned() const { return false; }

  // There is one TensorRef for each of the node's operands, and no output overlaps an input. Allocates nothing.
  // Where an output's shape is only a bound, it arrives as that bound and leaves as the real shape.
  // Throws on bad data, such as an index out of range.
  virtual void run(std::span<const TensorRef> inputs, std::span<TensorRef> outputs, Workspace& workspace) const = 0;
};

bool is_supported(std::string_view op);

// Checks the node and gives its outputs their types and shapes. Its inputs must have theirs.
void infer(graph::Graph& graph, const graph::Node& node);

// The node must have been through infer(), and must outlive the kernel. Without `simd`, it uses the default set.
std::unique_ptr<Kernel> make_kernel(const graph::Graph& graph, const graph::Node& node,
                                    const kernels::KernelSet* simd = nullptr);

// The same for a node that has been taken out of its graph, which need have only the tensors.
std::unique_ptr<Kernel> make_kernel(const graph::Graph& graph, const graph::Node& node, const kernels::KernelSet& simd,
                                    std::span<const SizeLimit> limits);

// True if the output holds the first input's bytes under another shape, so that the two can share memory.
bool only_reshapes(const graph::Node& node);

}  // namespace thimble::ops
