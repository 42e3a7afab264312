#include "base/crowding.h"

#include <sys/resource.h>

#include <ctime>
#include <utility>

namespace thimble {
namespace {

// Several of the scheduler's time slices, so that one passing interruption does not count.
constexpr std::chrono::milliseconds kWindow{24};
constexpr long kLeastPreemptions = 2;

}  // namespace

bool CrowdingMeter::is_crowded_after(std::chrono::nanoseconds work) {
  work_ += work;
  if (work_ < kWindow) return false;
  timespec clock{};
  rusage usage{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
  getrusage(RUSAGE_THREAD, &usage);
  const auto processor_time = std::chrono::seconds(clock.tv_sec) + std::chrono::nanoseconds(clock.tv_nsec);
  const auto running = processor_time - std::exchange(processor_time_, processor_time);
  // Time lost to page faults or to a hypervisor is no preemption, and fewer threads would not win it back.
  const long preemptions = usage.ru_nivcsw - std::exchange(preemptions_, usage.ru_nivcsw);
  return 4 * running < 3 * std::exchange(work_, {}) && preemptions >= kLeastPreemptions;
}

}  // namespace thimble
