#include "budget/limit.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "base/system_limits.h"

namespace thimble::budget {
namespace {

// What a process still grows by once it has a plan: stack, output buffers, and heap left over from planning.
constexpr std::size_t kGrowthBytes = 192 * kKiB;
// A cgroup kills where a budget only disappoints, so some of it is never planned with.
constexpr std::size_t kCgroupMarginBytes = 2 * kGrowthBytes;

Limit tighter(std::size_t budget_bytes, Limit other) {
  if (budget_bytes == 0 || other.bytes < budget_bytes) return other;
  return {budget_bytes, Limit::Kind::budget, std::move(other.device),
          other.kind == Limit::Kind::cgroup ? other.bytes - budget_bytes : SIZE_MAX};
}

}  // namespace

Footprint measure_process(std::size_t loaded_weight_bytes) {
  release_free_heap();
  const auto [resident, untouched] = mapped_set();
  const std::size_t now = resident + untouched;
  return {.code_bytes = now - std::min(now, loaded_weight_bytes) + kGrowthBytes,
          // Seven eighths are the C library's. The kernels and decoders that have yet to run are the rest. A
          // usual run takes less than half of the room for growth.
          .idle_code_bytes = untouched / 8 * 7 + kGrowthBytes / 2,
          .earlier_peak_bytes = resident_set().peak_bytes};
}

Limit host_limit(std::size_t budget_bytes, std::size_t held_bytes) {
  const std::optional<MemoryLimit> group = cgroup_memory_limit();
  if (!group) return tighter(budget_bytes, {});
  const std::size_t room = group->available_bytes + held_bytes;
  return tighter(budget_bytes, {room - std::min(room, kCgroupMarginBytes), Limit::Kind::cgroup, {}, 0});
}

Limit device_limit(std::size_t budget_bytes, std::string device, std::size_t free_bytes, std::size_t held_bytes) {
  const std::size_t room = free_bytes + std::min(held_bytes, SIZE_MAX - free_bytes);
  return tighter(budget_bytes, {room, Limit::Kind::device, std::move(device)});
}

}  // namespace thimble::budget
