// The weights that a plan does not keep. Before each step of a stage that streams, its blocks are read from the packed
// file into the arena, where they lie as they would if they were mapped, so the same kernels give the same bits.
//
// They are read, and not mapped and dropped again, because a fault maps its neighbours too, which no plan could bound,
// and costs several times as much as copying the page.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "conv/workers.h"
#include "cpu/compiled_program.h"
#include "model/weight_store.h"

namespace thimble::cpu {

// What a streamed block takes in the arena, where each starts on a cache line.
inline std::size_t bytes_in_arena(const model::FileExtent& extent) {
  return round_up(extent.bytes, conv::kCacheLineBytes);
}

// Blocks are numbered as in plan::Workload::weights_of().
class WeightStream {
 public:
  // For a plan that streams nothing.
  WeightStream() = default;
  // `store` must outlive this.
  WeightStream(const CompiledProgram& compiled, std::span<const plan::StagePlan> stages,
               const model::WeightStore& store);

  bool has(std::size_t block) const { return block < extents_.size() && extents_[block].has_value(); }
  // Of all the plan's blocks, those that it does not have.
  std::vector<program::WeightSpec> others_of(std::span<const program::WeightSpec> all) const;

  // `pointers` are those of one stage's blocks, from block `first` on. Reads the streamed ones into `place`, one after
  // another, and points at them. Throws Error if the file no longer has them.
  void read(std::size_t first, std::span<const std::byte*> pointers, std::byte* place,
            const conv::Workers& workers) const;

 private:
  const model::WeightStore* store_ = nullptr;
  std::vector<std::optional<model::FileExtent>> extents_;
};

}  // namespace thimble::cpu
