// The host's part in a plan: its copies of tensors for each slot, the transfers, and the stages that the CPU runs.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/pages.h"
#include "cuda/device.h"
#include "cuda/plan/plan.h"

namespace thimble::cuda {

class HostSide {
 public:
  // Loads the weights of the CPU's stages. It borrows all three.
  HostSide(const Plan& plan, Device& device, engine::PluginHost& host);

  void set_inputs(std::span<const void* const> tensors);
  // Any but Action::Kind::launches. `arena` is the slot's.
  void perform(const Action& action, int slot, std::byte* arena, const engine::Run& run);
  ops::TensorRef output(std::size_t index, int slot) const;

  const engine::CpuStages& stages() const { return *stages_; }

 private:
  struct Slot {
    Pages memory;
    std::vector<std::byte*> table;
    std::vector<graph::Shape> shapes;
  };

  Slot& slot_at(int index);
  void download(const Stored& stored, const std::byte* block, std::byte* to);

  const Plan& plan_;
  const program::Program& program_;
  Device& device_;
  engine::PluginHost& host_;
  const std::unique_ptr<engine::CpuStages> stages_;
  std::deque<Slot> slots_;
  std::vector<std::byte> as_on_device_;
};

}  // namespace thimble::cuda
