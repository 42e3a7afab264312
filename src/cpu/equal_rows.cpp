#include "cpu/equal_rows.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace thimble::cpu {

EqualRows::EqualRows(const plan::Dataflow& flow, std::span<const plan::StagePlan> plans)
    : flow_(flow), plans_(plans), stages_(flow.stages.size()), buffers_(flow.buffers.size()) {}

// Whether all that the stage reads for its row `y` lies in that run of its inputs.
bool EqualRows::reads_only_run(const plan::Footprint& stage, int y, int run) const {
  return std::ranges::all_of(stage.reads, [&](const plan::Read& read) {
    if (read.needs_all || read.sources != nullptr) return false;
    if (read.row_step == 0) return true;  // One row, broadcast.
    const int top = y * read.stride - read.pad;
    const conv::Rows equal = buffers_[flow_.buffers.index_of(read.first_row)][run];
    return top >= 0 && top + read.reach <= read.height && read.first_needed({0, y}) >= equal.begin &&
           read.last_needed({0, y}) < equal.end;
  });
}

void EqualRows::update(const Runs& padding) {
  if (padding == padding_) return;
  padding_ = padding;
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    const plan::Footprint& stage = flow_.stages[index];
    if (stage.writes.size() != 1 || stage.height == 1) continue;
    const int buffer = flow_.buffers.index_of(stage.writes[0]);
    if (flow_.buffers[buffer].rows != stage.rows()) continue;
    const int multiple = plans_[index].row_multiple;
    for (int run = 0; run < 2; ++run) {
      conv::Rows rows = padding[run];
      if (!stage.reads.empty()) {  // Only the picture's own stage reads nothing.
        rows = {};
        while (rows.begin < stage.height && !reads_only_run(stage, rows.begin, run)) ++rows.begin;
        for (rows.end = rows.begin; rows.end < stage.height && reads_only_run(stage, rows.end, run);) ++rows.end;
      }
      rows = {round_up(rows.begin, multiple), rows.end / multiple * multiple};
      if (rows.count() <= 0) rows = {};
      stages_[index][run] = rows;
      buffers_[buffer][run] = {stage.writes[0] + rows.begin, stage.writes[0] + rows.end};
    }
  }
}

}  // namespace thimble::cpu
