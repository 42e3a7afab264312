#include "cuda/run/boxes.h"

#include <algorithm>

#include "base/byte_size.h"
#include "cuda/device_memory.h"
#include "program/head_gate.h"

namespace thimble::cuda {
namespace {

constexpr int kRecordWords = 256 * kKiB / sizeof(float);

int record_room(const Plan::Heads& heads) {
  return std::clamp(kRecordWords / heads.record_words, 1, heads.cells.count);
}

void decode(const Plan::Heads& heads, float* record, const engine::CpuStages& stages, const engine::Run& run) {
  const auto cell = std::bit_cast<std::int32_t>(*record++);
  const auto level = std::ranges::upper_bound(heads.levels, cell, {}, &HeadLevel::end_cell);
  THIMBLE_CHECK(cell >= 0 && level != heads.levels.end());
  const Pixel pixel = level->pixel_of(cell);
  const conv::Cursor at{0, pixel.y, pixel.x};
  engine::HeadCells cells{{&at, 1}};
  for (int branch = 0; branch < kMostBranches; record += level->channels[branch++]) cells.logits[branch] = record;
  stages.decode(heads.stages[level - heads.levels.begin()], cells, run);
}

}  // namespace

std::size_t mailbox_bytes(const Plan& plan) {
  return sizeof(Mailbox) + (plan.heads ? sizeof(float) * record_room(*plan.heads) * plan.heads->record_words : 0);
}

void collect_boxes(const Plan& plan, Device& device, const Memory& memory, const engine::CpuStages& stages,
                   const engine::Run& run) {
  THIMBLE_CHECK(plan.heads && run.candidates != nullptr && run.rules != nullptr);
  const Plan::Heads& heads = *plan.heads;
  const program::Head& head = *box_head_of(plan.plain.program.stages[heads.stages[0]]);
  device.launch(heads.clearing, {memory});
  device.launch(FindCells{heads.cells, program::least_gate_value(head, run.rules->confidence)}, {memory});
  GatherCells gather{heads.cells, 0, record_room(heads), heads.record_words};
  auto* records = reinterpret_cast<float*>(memory.mailbox + 1);
  do {
    device.launch(gather, {memory});
    complete(device, "run the network");
    if (memory.mailbox->has_overflowed != 0) return;
    const int count = std::min(gather.room, memory.mailbox->passed_cells - gather.first_record);
    for (std::ptrdiff_t i = 0; i < count; ++i) decode(heads, records + i * heads.record_words, stages, run);
    gather.first_record += gather.room;
  } while (gather.first_record < memory.mailbox->passed_cells);
}

}  // namespace thimble::cuda
