#include "heap/profile/growth.h"

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "heap/core/system_call.h"

namespace thimble::heap {
namespace {

// A running process is seen far more often than this.
constexpr std::uint64_t kLongestUnseenNs = 1'000'000'000;

Held held_at(const Moment& moment, const Process& process, const Site& site) {
  const auto found = moment.held.find({process.pid, process.start_ns});
  return found != moment.held.end() && site.row < found->second.size() ? found->second[site.row] : Held{};
}

std::uint64_t end_of(const Process& process) { return process.start_ns + process.duration_ns; }

}  // namespace

std::uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return nanoseconds(now);
}

Moment moment_of(const Profile& profile, std::uint64_t time_ns) {
  Moment moment = {time_ns};
  for (const Process& process : profile.processes) {
    std::vector<Held>& rows = moment.held[{process.pid, process.start_ns}];
    for (const auto* sites : {&process.sites, &process.mapping_sites}) {
      for (const Site& site : *sites) {
        if (site.row == 0 && sites == &process.mapping_sites) continue;
        rows.resize(std::max<std::size_t>(rows.size(), site.row + 1));
        rows[site.row] = {site.usage.live_blocks, site.usage.live_bytes};
      }
    }
  }
  return moment;
}

void set_growth(Profile& profile, const Moment& earlier, const Moment& later) {
  THIMBLE_CHECK(!profile.processes.empty() && earlier.time_ns <= later.time_ns);
  const std::uint64_t start_ns = std::min(profile.processes[0].start_ns, earlier.time_ns);
  profile.growth = {earlier.time_ns - start_ns, later.time_ns - start_ns};
  std::uint64_t last_seen_ns = 0;
  for (const Process& process : profile.processes) last_seen_ns = std::max(last_seen_ns, end_of(process));
  for (Process& process : profile.processes) {
    if (end_of(process) + kLongestUnseenNs < std::min(later.time_ns, last_seen_ns)) continue;
    for (auto* sites : {&process.sites, &process.mapping_sites}) {
      for (Site& site : *sites) {
        if (site.row == 0 && sites == &process.mapping_sites) continue;
        const Held first = held_at(earlier, process, site);
        const Held second = held_at(later, process, site);
        site.usage.earlier_blocks = first.blocks;
        site.usage.earlier_bytes = first.bytes;
        site.usage.later_blocks = second.blocks;
        site.usage.later_bytes = second.bytes;
      }
    }
  }
}

void set_growth(Profile& profile, const std::vector<Moment>& reached) {
  if (reached.empty()) {
    profile.not_seen.emplace_back("Growth: the measurement ended before the first of the two moments.");
    return;
  }
  std::uint64_t end_ns = reached[0].time_ns;
  for (const Process& process : profile.processes) end_ns = std::max(end_ns, end_of(process));
  set_growth(profile, reached[0], reached.size() > 1 ? reached[1] : moment_of(profile, end_ns));
}

}  // namespace thimble::heap
