#include "pipeline/budget.h"

#include <malloc.h>

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/pages.h"
#include "base/system_limits.h"
#include "base/thread_pool.h"

namespace thimble::pipeline {
namespace {

// What a process still grows by once it has a plan: stack, output buffers, and heap left over from planning.
constexpr std::size_t kGrowthBytes = 192 * kKiB;
// Two starts of the same command differ by this much at most, because of address randomisation.
constexpr std::size_t kVariationBytes = 96 * kKiB;
constexpr std::size_t kBudgetStepBytes = 256 * kKiB;

std::string as_flag_value(std::size_t bytes) { return format("{}M", static_cast<double>(bytes) / kMiB); }

}  // namespace

Overhead measure_overhead(const Settings& settings, int threads, std::size_t graph_bytes, std::size_t held_weights) {
  const std::size_t stacks = (threads - 1) * round_to_pages(ThreadPool::kResidentBytesPerWorker);
  if (!settings.whole_process) return {.code_bytes = graph_bytes + stacks};
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  const std::size_t untouched = untouched_file_bytes();
  const ResidentSet resident = resident_set();
  const std::size_t now = resident.current_bytes + untouched;
  return {.code_bytes = now - std::min(now, held_weights) + stacks + kGrowthBytes,
          .earlier_peak_bytes = resident.peak_bytes,
          // Mostly the C library's. The kernels and decoders that have yet to run are the rest.
          .idle_code_bytes = untouched / 8 * 7};
}

Limit find_limit(const Settings& settings, const Overhead& overhead, std::size_t held_weights) {
  Limit limit{settings.budget_bytes > 0 ? settings.budget_bytes : SIZE_MAX, settings.budget_bytes > 0};
  if (const std::optional<MemoryLimit> group = cgroup_memory_limit()) {
    // The group has already been charged for the process as it is.
    const std::size_t room = group->available_bytes + overhead.code_bytes + held_weights;
    const std::size_t usable = room - std::min<std::size_t>(room, 2 * kGrowthBytes);
    if (usable < limit.bytes) limit = {usable, false};
  }
  return limit;
}

std::size_t budget_for(const plan::Option& option, const Overhead& overhead) {
  return round_up(std::max(option.bytes() + overhead.bytes(), overhead.earlier_peak_bytes) + kVariationBytes,
                  kBudgetStepBytes);
}

void refuse(std::string_view model_name, const engine::Executable& planner, const Overhead& overhead,
            const Limit& limit) {
  const plan::Option smallest = planner.smallest();
  const std::size_t needed = budget_for(smallest, overhead);
  std::string message =
      format("{} does not fit {}: it needs {}, and {} is {}\n  code and graph {}, weights {}, arena {}, buffers {}",
             model_name, limit.is_budget ? "the memory budget" : "the cgroup's memory limit", format_byte_size(needed),
             format_byte_size(limit.bytes), limit.is_budget ? "allowed" : "left", format_byte_size(overhead.code_bytes),
             format_byte_size(smallest.weight_bytes), format_byte_size(smallest.arena_bytes),
             format_byte_size(overhead.buffer_bytes));
  if (overhead.companion_bytes > 0) message += format(", second model {}", format_byte_size(overhead.companion_bytes));
  const engine::PlanReport report = planner.report(smallest);
  if (!report.holders.empty()) {
    const engine::LayerReport& stage = report.layers[report.timeline[report.peak_moment].layer];
    message += format("\n  the arena is fullest at \"{}\" ({}); {} of it is \"{}\"", stage.name, stage.operators,
                      format_byte_size(report.holders[0].bytes), report.holders[0].tensor);
  }
  if (report.threads > 2)
    message += format("\n  each of the {} threads has a stack and a workspace, so fewer need less", report.threads);
  if (limit.is_budget) message += format("\n  the smallest budget that works is {}", as_flag_value(needed));
  throw BudgetError(message, needed);
}

}  // namespace thimble::pipeline
