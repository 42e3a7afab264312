#include "plan/occupancy.h"

#include <algorithm>

namespace thimble::plan {
namespace {

class Watcher final : public ScheduleObserver {
 public:
  Watcher(const Dataflow& flow, const Plan& plan) : flow_(flow), plan_(plan), held_(flow.buffers.size()) {}

  void allocate(const program::Buffer& buffer, conv::Rows rows) override {
    held_[&buffer - &flow_.buffers[0]] += buffer.row_bytes * rows.count();
    live_ += buffer.row_bytes * rows.count();
  }

  void release(const program::Buffer& buffer, conv::Rows rows) override {
    held_[&buffer - &flow_.buffers[0]] -= buffer.row_bytes * rows.count();
    live_ -= buffer.row_bytes * rows.count();
  }

  void step(const Step& step) override {
    const std::size_t live = live_ + plan_.stages[step.stage].read_bytes;
    if (result.live_bytes.empty() || live > result.live_bytes[result.peak_step]) {
      result.peak_step = result.live_bytes.size();
      held_at_peak = held_;
    }
    result.live_bytes.push_back(live);
  }

  Occupancy result;
  std::vector<std::size_t> held_at_peak;

 private:
  const Dataflow& flow_;
  const Plan& plan_;
  std::vector<std::size_t> held_;
  std::size_t live_ = 0;
};

}  // namespace

Occupancy occupancy_of(const Dataflow& flow, const Plan& plan) {
  Watcher watcher(flow, plan);
  Scheduler(flow).simulate(plan.stages, watcher);
  for (std::size_t buffer = 0; buffer < watcher.held_at_peak.size(); ++buffer) {
    if (watcher.held_at_peak[buffer] > 0)
      watcher.result.holders.push_back({static_cast<int>(buffer), watcher.held_at_peak[buffer]});
  }
  std::ranges::sort(watcher.result.holders, std::greater(), &Occupancy::Holder::bytes);
  return std::move(watcher.result);
}

}  // namespace thimble::plan
