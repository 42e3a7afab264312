#include "conv/workers.h"

#include <algorithm>
#include <cstdint>

namespace thimble::conv {

void Workers::share(int count, double total_ns, Range range, int least) const {
  const int threads = pool.threads();
  if (threads == 1 || total_ns < kLeastSharedNs) return range(0, count, workspace);
  // More tasks let an early thread help a late one; fewer keep the cost of claiming them small.
  constexpr double kMostTasksEach = 16;
  const double affordable =
      std::min({total_ns / kLeastSharedNs / threads, kMostTasksEach, 1.0 * count / least / threads});
  const std::int64_t tasks = std::min(count, threads * std::max(static_cast<int>(affordable), 1));
  pool.run(static_cast<int>(tasks), [&](int task, int thread) {
    const auto boundary = [&](std::int64_t index) { return static_cast<int>(index * count / tasks); };
    range(boundary(task), boundary(task + 1), workspace + thread * stride_bytes);
  });
}

}  // namespace thimble::conv
