#include "cuda/run/host_side.h"

#include <algorithm>

#include "base/error.h"
#include "cuda/device_memory.h"

namespace thimble::cuda {

HostSide::HostSide(const Plan& plan, Device& device, engine::PluginHost& host)
    : plan_(plan),
      program_(plan.plain.program),
      device_(device),
      host_(host),
      stages_(host.make_stages(program_, plan.host_stages)) {
  if (!stages_) fail("cannot load the stages that run on the CPU");
  slot_at(0);
}

HostSide::Slot& HostSide::slot_at(int index) {
  while (std::ssize(slots_) <= index) {
    Slot slot{Pages(plan_.host_slot_bytes), {}, std::vector<graph::Shape>(program_.shape_slots)};
    for (std::size_t buffer = 0; buffer < plan_.buffers.size(); ++buffer) {
      const Plan::Placed& placed = plan_.buffers[buffer];
      const std::size_t rows = program_.buffers[buffer].rows;
      // The rows of a buffer that is never on the host are never read, and may point past its memory.
      for (std::size_t row = 0; row < rows; ++row) {
        const std::size_t offset = placed.host_offset + row * (placed.stored.host_bytes / rows);
        slot.table.push_back(slot.memory.data() + std::min(offset, plan_.host_slot_bytes));
      }
    }
    slots_.push_back(std::move(slot));
  }
  return slots_[index];
}

// The table has one type of pointer. No stage writes to an input.
void HostSide::set_inputs(std::span<const void* const> tensors) {
  THIMBLE_CHECK(tensors.size() == program_.input_rows.size());
  for (std::size_t i = 0; i < tensors.size(); ++i)
    slots_[0].table[program_.input_rows[i]] = static_cast<std::byte*>(const_cast<void*>(tensors[i]));
}

void HostSide::download(const Stored& stored, const std::byte* block, std::byte* to) {
  if (stored.is_as_on_host()) {
    device_.download(to, block, stored.host_bytes);
    return complete(device_, "run the network");
  }
  as_on_device_.resize(stored.block_bytes);
  device_.download(as_on_device_.data(), block, stored.block_bytes);
  complete(device_, "run the network");
  const auto widen = [&](std::uint16_t half) { return stored.scale.value_or(1) * float16_to_float(half); };
  auto* next = reinterpret_cast<float*>(to);
  for (std::size_t pixel = 0; pixel < stored.pixels(); ++pixel) {
    const std::byte* values = &as_on_device_[pixel * stored.pixel_bytes + stored.first_channel * stored.value_bytes()];
    const auto* halves = reinterpret_cast<const std::uint16_t*>(values);
    next = stored.is_half ? std::transform(halves, halves + stored.channels, next, widen)
                          : std::copy_n(reinterpret_cast<const float*>(values), stored.channels, next);
  }
}

void HostSide::perform(const Action& action, int slot, std::byte* arena, const engine::Run& run) {
  Slot& own = slot_at(slot);
  if (action.kind == Action::Kind::on_host) {
    if (!host_.run_stage(*stages_, action.index, {own.table.data(), own.shapes.data()}, run))
      fail("a stage has failed");
    return;
  }
  const Plan::Placed& placed = plan_.buffers[action.index];
  std::byte* on_host = own.table[program_.buffers[action.index].first_row];
  if (action.kind == Action::Kind::download) return download(placed.stored, arena + placed.device_offset, on_host);
  THIMBLE_CHECK(action.kind == Action::Kind::upload && placed.stored.is_as_on_host());
  device_.upload(arena + placed.device_offset, on_host, placed.stored.host_bytes);
}

ops::TensorRef HostSide::output(std::size_t index, int slot) const {
  THIMBLE_CHECK(index < program_.outputs.size());
  const program::Operand& output = program_.outputs[index];
  const graph::Tensor& tensor = program_.graph.tensor(output.tensor);
  const Slot& own = slots_.at(slot);
  return {tensor.type, output.shape_slot >= 0 ? own.shapes[output.shape_slot] : tensor.shape, own.table[output.row]};
}

}  // namespace thimble::cuda
