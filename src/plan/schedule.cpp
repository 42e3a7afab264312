#include "plan/schedule.h"

#include <algorithm>

#include "base/error.h"

namespace thimble::plan {

using program::Buffer;

class Scheduler::Simulation {
 public:
  Simulation(const Scheduler& links, std::span<const StagePlan> plans, ScheduleObserver& observer)
      : links_(links), flow_(links.flow_), plans_(plans), observer_(observer), stages_(plans.size()) {
    buffers_.reserve(flow_.buffers.size());
    for (std::size_t index = 0; index < flow_.buffers.size(); ++index) {
      const Buffer& buffer = flow_.buffers[index];
      const int present = buffer.kind == Buffer::Kind::input ? buffer.end_row() : buffer.first_row;
      buffers_.push_back({present, present, buffer.first_row, links.buffers_[index].writers});
    }
  }

  void run() {
    for (int stage = static_cast<int>(stages_.size()) - 1; stage >= 0;) {
      const int end = stages_[stage].may_run ? end_of_next_band(stage) : 0;
      if (end > stages_[stage].done) {
        stage = take_step(stage, end);
      } else {
        stages_[stage--].may_run = false;
      }
    }
    for (std::size_t stage = 0; stage < stages_.size(); ++stage)
      THIMBLE_CHECK(stages_[stage].done == flow_.stages[stage].rows());
  }

 private:
  struct StageState {
    int done = 0;                // The rows before this one have been made.
    conv::Cursor next;           // Row `done`.
    int ready = 0;               // The rows before this one have their inputs.
    conv::Cursor first_unready;  // Row `ready`.
    bool may_run = true;         // False if it could not, and none of its inputs has grown since.
  };
  // The first three are indices into the row table: the buffer's rows before each have reached that state.
  struct BufferState {
    int allocated;
    int written;
    int released;
    int writers_left;
  };

  bool has_inputs(int stage, conv::Cursor row) const {
    const std::vector<Read>& reads = flow_.stages[stage].reads;
    for (std::size_t i = 0; i < reads.size(); ++i) {
      const int buffer = links_.stages_[stage].read_buffers[i];
      const int last = reads[i].needs_all ? flow_.buffers[buffer].end_row() - 1 : reads[i].last_needed(row);
      if (last >= buffers_[buffer].written) return false;
    }
    return true;
  }

  // Where the stage's next step would end. No further than it has come, if it should wait for more input.
  int end_of_next_band(int index) {
    const Footprint& stage = flow_.stages[index];
    StageState& state = stages_[index];
    const int band = plans_[index].band_rows;
    const int furthest = std::min(stage.rows(), state.done + band + band / 2);
    for (; state.ready < furthest && has_inputs(index, state.first_unready); ++state.ready) {
      if (++state.first_unready.y == stage.height) state.first_unready = {state.first_unready.image + 1, 0};
    }
    // The last step takes up to half a band more, so that no sliver is left for a step of its own.
    if (state.ready == stage.rows()) return state.ready;
    if (band >= stage.rows()) return 0;
    int end = std::min(state.ready, state.done + band);
    const int multiple = plans_[index].row_multiple;
    if (multiple > 1) end -= end % stage.height % multiple;
    // Over half a band is enough. From 8 rows of input a 3 x 3 window makes only 7 at first, and waiting for the eighth
    // would keep a second band of input in memory from then on.
    const bool is_enough = 2 * (end - state.done) > band || state.ready >= state.done + band;
    return is_enough ? end : 0;
  }

  // Returns the last stage that may be able to run because of this step, which is where the search goes on.
  int take_step(int index, int end) {
    const Footprint& stage = flow_.stages[index];
    const StageLinks& links = links_.stages_[index];
    const auto end_in = [&](const Buffer& buffer) { return buffer.first_row + (buffer.rows == 1 ? 1 : end); };
    for (const int written : links.written_buffers) {
      const Buffer& buffer = flow_.buffers[written];
      int& allocated = buffers_[written].allocated;
      if (allocated < end_in(buffer)) observer_.allocate(buffer, {allocated, end_in(buffer)});
      allocated = end_in(buffer);
    }
    observer_.step({index, {stages_[index].done, end}});
    stages_[index].done = end;
    stages_[index].next = {end / stage.height, end % stage.height};

    int last_woken = index;
    for (const int written : links.written_buffers) {
      BufferState& state = buffers_[written];
      if (end == stage.rows()) --state.writers_left;
      if (flow_.buffers[written].rows == 1 && state.writers_left > 0) continue;
      state.written = state.allocated;
      for (const Reader& reader : links_.buffers_[written].readers) {
        stages_[reader.stage].may_run = true;
        last_woken = std::max(last_woken, reader.stage);
      }
      release_unneeded(written);
    }
    for (const int read : links.read_buffers) release_unneeded(read);
    return last_woken;
  }

  void release_unneeded(int index) {
    const Buffer& buffer = flow_.buffers[index];
    if (buffer.kind != Buffer::Kind::temporary) return;
    int keep_from = buffers_[index].written;
    for (const Reader& reader : links_.buffers_[index].readers) {
      const StageState& state = stages_[reader.stage];
      if (state.done == flow_.stages[reader.stage].rows()) continue;
      keep_from =
          std::min(keep_from, reader.read->needs_all ? buffer.first_row : reader.read->first_needed(state.next));
    }
    int& released = buffers_[index].released;
    if (keep_from > released) observer_.release(buffer, {std::exchange(released, keep_from), keep_from});
  }

  const Scheduler& links_;
  const Dataflow& flow_;
  const std::span<const StagePlan> plans_;
  ScheduleObserver& observer_;
  std::vector<StageState> stages_;
  std::vector<BufferState> buffers_;
};

Scheduler::Scheduler(const Dataflow& flow) : flow_(flow), buffers_(flow.buffers.size()), stages_(flow.stages.size()) {
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    for (const Read& read : flow.stages[index].reads) {
      const int buffer = stages_[index].read_buffers.emplace_back(flow.buffers.index_of(read.first_row));
      buffers_[buffer].readers.push_back({static_cast<int>(index), &read});
    }
    for (const int row : flow.stages[index].writes) {
      ++buffers_[stages_[index].written_buffers.emplace_back(flow.buffers.index_of(row))].writers;
    }
  }
}

void Scheduler::simulate(std::span<const StagePlan> plans, ScheduleObserver& observer) const {
  THIMBLE_CHECK(plans.size() == stages_.size());
  Simulation(*this, plans, observer).run();
}

}  // namespace thimble::plan
