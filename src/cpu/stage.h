// A stage of a program as the CPU runs it: a band of rows at a time, by whichever of its methods the planner chose.
// It refers to the program's value for what it computes, and adds only what depends on the kernels.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "conv/workers.h"
#include "cpu/box_collector.h"
#include "engine/engine.h"
#include "kernels/kernel_set.h"
#include "plan/workload.h"
#include "program/program.h"

namespace thimble::cpu {

// What a step runs with.
struct Context {
  conv::RowTable table;
  const program::Buffers& buffers;  // What the table's rows hold.
  const conv::Workers& workers;
  const engine::Run& run;
  BoxCollector& boxes;
  graph::Shape* shapes;  // The real shapes of the tensors that were planned by a bound.

  int method_index;
  const plan::Method& method;
  const std::byte* const* weights;  // One block for each of the method's specs.
  std::byte* scratch;               // Of Stage::scratch_bytes().

  // A whole tensor, or a scratch row.
  template <class T>
  T* whole(int row) const {
    THIMBLE_DEBUG_CHECK(buffers.holding(row).rows == 1 && buffers.holding(row).element.is<T>());
    return reinterpret_cast<T*>(table[row]);
  }
  // What `rows` should take, which decides whether they are worth sharing among threads.
  double expected_ns(conv::Rows rows) const { return method.cost.per_row * rows.count(); }
};

// Immutable, so that many threads can run it at once.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  // The ways in which it can run, the one with the smallest weights first.
  virtual std::vector<plan::Method> methods() const = 0;
  // Memory that it needs in the arena while it runs, besides each thread's workspace.
  virtual std::size_t scratch_bytes(int /*threads*/) const { return 0; }

  // Allocates nothing.
  virtual void run(conv::Rows rows, const Context& context) const = 0;
};

using StagePtr = std::unique_ptr<const Stage>;

// What stages are made with.
struct Environment {
  const graph::Graph& graph;  // The program's.
  const kernels::KernelSet& kernels;
};

// One for each kind of operation, which must outlive the stage. They are in stages/, by family.
StagePtr make_stage(const program::Conv& convolution, const Environment& environment);
StagePtr make_stage(const program::RowFilter& filter, const Environment& environment);
StagePtr make_stage(const program::Pool& pool, const Environment& environment);
StagePtr make_stage(const program::Copy& copy, const Environment& environment);
StagePtr make_stage(const program::Pad& pad, const Environment& environment);
StagePtr make_stage(const program::Resample& resample, const Environment& environment);
StagePtr make_stage(const program::DepthToSpace& spread, const Environment& environment);
StagePtr make_stage(const program::PickChannels& pick, const Environment& environment);
StagePtr make_stage(const program::FindRange& find, const Environment& environment);
StagePtr make_stage(const program::QuantizeToRange& quantize, const Environment& environment);
StagePtr make_stage(const program::Softmax& softmax, const Environment& environment);
StagePtr make_stage(const program::FindMoments& find, const Environment& environment);
StagePtr make_stage(const program::NormaliseByMoments& normalise, const Environment& environment);
StagePtr make_stage(const program::FromPicture& from, const Environment& environment);
StagePtr make_stage(const program::FromWhole& from, const Environment& environment);
StagePtr make_stage(const program::ToWhole& to, const Environment& environment);
StagePtr make_stage(const program::ToSink& to, const Environment& environment);
StagePtr make_stage(const program::Head& head, const Environment& environment);
StagePtr make_stage(const program::Node& node, const Environment& environment);
StagePtr make_stage(const program::Constant& constant, const Environment& environment);

}  // namespace thimble::cpu
