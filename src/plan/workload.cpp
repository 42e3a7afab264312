#include "plan/workload.h"

#include "base/arithmetic.h"
#include "conv/workers.h"

namespace thimble::plan {
namespace {

constexpr double kStepNs = 150;
constexpr double kSharedStepNs = 2000;  // Starting the other threads and waiting for the last.
// A band that is larger than this for each thread has left the core's cache when it is read again.
constexpr double kCachedBandBytes = 512 * 1024;
constexpr double kReadNs = 1000;
constexpr double kNsPerReadByte = 0.06;

}  // namespace

double reading_ns(std::size_t bytes) { return kReadNs + kNsPerReadByte * static_cast<double>(bytes); }

std::vector<program::WeightSpec> Workload::weights_of(std::span<const StagePlan> stages) const {
  std::vector<program::WeightSpec> specs;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const std::vector<program::WeightSpec>& own = methods[stage][stages[stage].method].weights;
    specs.insert(specs.end(), own.begin(), own.end());
  }
  return specs;
}

double Workload::step_overhead_ns(const Method& method, std::size_t read_bytes) const {
  const double own_ns = method.cost.per_band + (threads > 1 && method.uses_threads ? kSharedStepNs : kStepNs);
  if (read_bytes == 0) return own_ns;
  return own_ns + std::min(reading_ns(read_bytes), reading_ns(read_bytes / threads) + kSharedStepNs);
}

double Workload::stage_ns(std::size_t stage, const StagePlan& plan, std::size_t traffic) const {
  const Method& method = methods[stage][plan.method];
  const double steps = divide_up(flow.stages[stage].rows(), plan.band_rows);
  const double rows = flow.stages[stage].rows() / steps;
  const bool is_shared = method.uses_threads && method.cost.per_row * rows >= conv::kLeastSharedNs;
  const int workers = is_shared ? threads : 1;
  const double spilled_bytes = std::max(rows * static_cast<double>(traffic) - kCachedBandBytes * workers, 0.0);
  return steps * ((method.cost.per_row * rows + conv::fetch_ns(spilled_bytes)) / workers +
                  step_overhead_ns(method, plan.read_bytes));
}

}  // namespace thimble::plan
