#include "plan/plan.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "plan/placement.h"

namespace thimble::plan {
namespace {

constexpr double kStepNs = 150;
constexpr double kSharedStepNs = 2000;  // Starting the other threads and waiting for the last.
// A band that is larger than this for each thread has left the core's cache when it is read again.
constexpr double kCachedBandBytes = 512 * 1024;

std::size_t workspace_bytes(const Program& program, std::span<const Pace> paces) {
  std::size_t most = 0;
  for (std::size_t stage = 0; stage < paces.size(); ++stage) {
    most = std::max(most, program.stages[stage]->variants[paces[stage].variant].workspace_bytes);
  }
  return round_up<std::size_t>(most, 128);
}

class PeakFinder final : public ScheduleObserver {
 public:
  void allocate(const Buffer& buffer, conv::Rows rows) override { live_ += buffer.row_bytes * rows.count(); }
  void step(const Step& /*step*/) override { peak = std::max(peak, live_); }
  void release(const Buffer& buffer, conv::Rows rows) override { live_ -= buffer.row_bytes * rows.count(); }

  std::size_t peak = 0;

 private:
  std::size_t live_ = 0;
};

class Recorder final : public ScheduleObserver {
 public:
  explicit Recorder(Plan& plan) : plan_(plan) {}

  void allocate(const Buffer& buffer, conv::Rows rows) override {
    for (int row = rows.begin; row < rows.end; ++row) plan_.row_offsets[row] = placement.allocate(buffer.row_bytes);
  }
  void step(const Step& step) override { plan_.steps.push_back(step); }
  void release(const Buffer& buffer, conv::Rows rows) override {
    for (int row = rows.begin; row < rows.end; ++row) placement.release(plan_.row_offsets[row], buffer.row_bytes);
  }

  Placement placement;

 private:
  Plan& plan_;
};

}  // namespace

std::size_t traffic_per_row(const Program& program, const ops::Stage& stage) {
  std::size_t bytes = 0;
  for (const int row : stage.writes) {
    const Buffer& buffer = program.buffers[program.buffer_at(row)];
    if (buffer.rows == stage.rows()) bytes += buffer.row_bytes;
  }
  for (const ops::Read& read : stage.reads) {
    const std::size_t row_bytes = program.buffers[program.buffer_at(read.segment.first_row)].row_bytes;
    if (!read.whole) bytes += row_bytes * read.stride * read.segment.row_step >> read.segment.shift_y;
  }
  return std::max<std::size_t>(bytes, 1);
}

double step_overhead_ns(const ops::Variant& variant, int threads) {
  return variant.cost.per_band + (threads > 1 && variant.uses_threads ? kSharedStepNs : kStepNs);
}

double stage_ns(const ops::Stage& stage, Pace pace, std::size_t row_bytes, int threads) {
  const ops::Variant& variant = stage.variants[pace.variant];
  const double steps = divide_up(stage.rows(), pace.band_rows);
  const double rows = stage.rows() / steps;
  const bool is_shared = variant.uses_threads && variant.cost.per_row * rows >= conv::kLeastSharedNs;
  const int workers = is_shared ? threads : 1;
  const double spilled_bytes = std::max(rows * static_cast<double>(row_bytes) - kCachedBandBytes * workers, 0.0);
  return steps *
         ((variant.cost.per_row * rows + conv::fetch_ns(spilled_bytes)) / workers + step_overhead_ns(variant, threads));
}

std::size_t peak_live_bytes(const Program& program, const Scheduler& scheduler, std::span<const Pace> paces) {
  PeakFinder finder;
  scheduler.simulate(paces, finder);
  return finder.peak + workspace_bytes(program, paces) * program.threads;
}

Plan make_plan(const Program& program, const Scheduler& scheduler, std::vector<Pace> paces) {
  Plan plan{.paces = std::move(paces), .row_offsets = std::vector<std::size_t>(program.table_rows())};
  plan.workspace_bytes = workspace_bytes(program, plan.paces);
  Recorder recorder(plan);
  recorder.placement.allocate(plan.workspace_bytes * program.threads);
  scheduler.simulate(plan.paces, recorder);
  plan.steps.shrink_to_fit();
  plan.arena_bytes = recorder.placement.extent();
  for (std::size_t index = 0; index < plan.paces.size(); ++index) {
    const ops::Stage& stage = *program.stages[index];
    plan.time_ns += stage_ns(stage, plan.paces[index], traffic_per_row(program, stage), program.threads);
  }
  return plan;
}

std::vector<ops::WeightSpec> weights_of(const Program& program, std::span<const Pace> paces) {
  std::vector<ops::WeightSpec> specs;
  for (std::size_t stage = 0; stage < paces.size(); ++stage) {
    const std::vector<ops::WeightSpec>& own = program.stages[stage]->variants[paces[stage].variant].weights;
    specs.insert(specs.end(), own.begin(), own.end());
  }
  return specs;
}

}  // namespace thimble::plan
