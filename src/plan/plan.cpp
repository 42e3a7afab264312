#include "plan/plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "plan/placement.h"

namespace thimble::plan {
namespace {

using program::Buffer;

// Two cache lines, since processors fetch them in pairs and threads must not share one.
constexpr std::size_t kWorkspaceAlignment = 128;

std::size_t workspace_bytes(const Workload& workload, std::span<const StagePlan> stages) {
  std::size_t most = 0;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    most = std::max(most, workload.methods[stage][stages[stage].method].workspace_bytes);
  }
  return round_up(most, kWorkspaceAlignment);
}

class PeakFinder final : public ScheduleObserver {
 public:
  void allocate(const Buffer& buffer, conv::Rows rows) override { live_ += buffer.row_bytes * rows.count(); }
  void step(const Step& /*step*/) override {
    peak = std::max(peak, live_);
    ++steps;
  }
  void release(const Buffer& buffer, conv::Rows rows) override { live_ -= buffer.row_bytes * rows.count(); }

  std::size_t peak = 0;
  std::size_t steps = 0;

 private:
  std::size_t live_ = 0;
};

class Recorder final : public ScheduleObserver {
 public:
  explicit Recorder(Plan& plan) : plan_(plan) {}

  void allocate(const Buffer& buffer, conv::Rows rows) override {
    for (int row = rows.begin; row < rows.end; ++row) plan_.row_offsets[row] = placement.allocate(buffer.row_bytes);
  }
  // Streamed weights come after the step's rows and go before anything else comes, so they displace no row.
  void step(const Step& step) override {
    plan_.steps.push_back(step);
    if (const std::size_t bytes = plan_.stages[step.stage].read_bytes; bytes > 0)
      placement.release(plan_.read_offsets.emplace_back(placement.allocate(bytes)), bytes);
  }
  void release(const Buffer& buffer, conv::Rows rows) override {
    for (int row = rows.begin; row < rows.end; ++row) placement.release(plan_.row_offsets[row], buffer.row_bytes);
  }

  Placement placement;

 private:
  Plan& plan_;
};

// Places rows as Recorder does, but remembers only those that are live. A buffer's rows are released in their order.
class Measurer final : public ScheduleObserver {
 public:
  Measurer(const program::Buffers& buffers, std::span<const StagePlan> stages)
      : buffers_(buffers), stages_(stages), live_(buffers.size()) {}

  void allocate(const Buffer& buffer, conv::Rows rows) override {
    std::vector<Run>& runs = live_[&buffer - &buffers_[0]];
    for (int row = rows.begin; row < rows.end; ++row) {
      const std::size_t offset = placement.allocate(buffer.row_bytes);
      if (runs.empty() || runs.back().end != offset) runs.push_back({offset, offset});
      runs.back().end += buffer.row_bytes;
    }
  }
  void step(const Step& step) override {
    ++steps;
    if (const std::size_t bytes = stages_[step.stage].read_bytes; bytes > 0) {
      placement.release(placement.allocate(bytes), bytes);
      ++reads;
    }
  }
  void release(const Buffer& buffer, conv::Rows rows) override {
    std::vector<Run>& runs = live_[&buffer - &buffers_[0]];
    auto run = runs.begin();
    for (int row = rows.begin; row < rows.end; ++row) {
      placement.release(run->begin, buffer.row_bytes);
      run->begin += buffer.row_bytes;
      if (run->begin == run->end) ++run;
    }
    runs.erase(runs.begin(), run);
  }

  Placement placement;
  std::size_t steps = 0;
  std::size_t reads = 0;

 private:
  // The offsets of consecutive rows that also lie side by side.
  struct Run {
    std::size_t begin;
    std::size_t end;
  };

  const program::Buffers& buffers_;
  const std::span<const StagePlan> stages_;
  std::vector<std::vector<Run>> live_;
};

}  // namespace

PlanSize measure_plan(const Workload& workload, const Scheduler& scheduler, std::span<const StagePlan> stages) {
  Measurer measurer(workload.flow.buffers, stages);
  measurer.placement.allocate(workspace_bytes(workload, stages) * workload.threads);
  scheduler.simulate(stages, measurer);
  return {measurer.placement.extent(), table_bytes(measurer.steps, workload.flow.buffers.table_rows(), measurer.reads)};
}

std::size_t peak_live_bytes(const Workload& workload, const Scheduler& scheduler, std::span<const StagePlan> stages) {
  PeakFinder finder;
  scheduler.simulate(stages, finder);
  return finder.peak + workspace_bytes(workload, stages) * workload.threads;
}

Plan make_plan(const Workload& workload, const Scheduler& scheduler, std::vector<StagePlan> stages) {
  Plan plan{.stages = std::move(stages), .row_offsets = std::vector<std::size_t>(workload.flow.buffers.table_rows())};
  plan.workspace_bytes = workspace_bytes(workload, plan.stages);
  // Growing the list of steps would for a moment take three times what is counted for it.
  PeakFinder counter;
  scheduler.simulate(plan.stages, counter);
  plan.steps.reserve(counter.steps);
  Recorder recorder(plan);
  recorder.placement.allocate(plan.workspace_bytes * workload.threads);
  scheduler.simulate(plan.stages, recorder);
  plan.read_offsets.shrink_to_fit();
  plan.arena_bytes = recorder.placement.extent();
  for (std::size_t stage = 0; stage < plan.stages.size(); ++stage) {
    plan.time_ns += workload.stage_ns(stage, plan.stages[stage], workload.flow.traffic_per_row(stage));
  }
  return plan;
}

}  // namespace thimble::plan
