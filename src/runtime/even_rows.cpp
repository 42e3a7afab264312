#include "runtime/even_rows.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace thimble::runtime {

EvenRows::EvenRows(const plan::Program& program, const std::vector<plan::Pace>& paces)
    : program_(program), paces_(paces), stages_(program.stages.size()), buffers_(program.buffers.size()) {}

bool EvenRows::reads_only_run(const ops::Stage& stage, int y, int run) const {
  return std::ranges::all_of(stage.reads, [&](const ops::Read& read) {
    if (read.whole || read.sources != nullptr) return false;
    if (read.segment.row_step == 0) return true;  // One row, broadcast.
    const int top = y * read.stride - read.pad;
    const conv::Rows even = buffers_[program_.buffer_at(read.segment.first_row)][run];
    return top >= 0 && top + read.reach <= read.height && read.first_needed({0, y}) >= even.begin &&
           read.last_needed({0, y}) < even.end;
  });
}

void EvenRows::update(const Runs& padding) {
  if (padding == padding_) return;
  padding_ = padding;
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    const ops::Stage& stage = *program_.stages[index];
    if (stage.writes.size() != 1 || stage.height == 1) continue;
    const int buffer = program_.buffer_at(stage.writes[0]);
    if (program_.buffers[buffer].rows != stage.rows()) continue;
    const int multiple = stage.variants[paces_[index].variant].row_multiple;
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

}  // namespace thimble::runtime
