// The CPU's help for an engine that lacks some stages. It runs those, each in one step, on memory that the engine
// gives.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "engine/engine.h"

namespace thimble::engine {

// Where a program's tensors are on the host, as lowering laid them out.
struct HostTensors {
  conv::RowTable table = nullptr;
  graph::Shape* shapes = nullptr;  // One for each of Program::shape_slots.
};

// Some cells of one level of a head.
struct HeadCells {
  std::span<const conv::Cursor> at;
  std::array<float*, 4> logits{};  // [cell][channel], for each branch. Decoding overwrites them.
};

class CpuStages {
 public:
  virtual ~CpuStages() = default;

  // One of the stages that it was made for.
  virtual void run(std::size_t stage, const HostTensors& tensors, const Run& run) = 0;
  // For any head stage that gives boxes: adds those of these cells to the run's candidates.
  virtual void decode(std::size_t stage, const HeadCells& cells, const Run& run) const noexcept = 0;
};

// Loads the weights of these stages. The program must outlive the result.
using MakeCpuStages =
    std::function<std::unique_ptr<CpuStages>(const program::Program& program, std::span<const std::size_t> stages)>;

}  // namespace thimble::engine
