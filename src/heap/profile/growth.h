// What each call stack came to hold between two moments. A leak shows here even under a far larger steady heap.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "heap/profile/profile.h"

namespace thimble::heap {

struct Held {
  std::uint64_t blocks = 0;
  std::uint64_t bytes = 0;
};

struct Moment {
  std::uint64_t time_ns = 0;  // CLOCK_MONOTONIC.
  // By a process's id and start, then by Site::row.
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<Held>> held;
};

std::uint64_t monotonic_ns();

// Whether the next of a period's two ends has come, when `reached` have been taken.
inline bool is_moment_due(const std::optional<Period>& period, std::size_t reached, std::uint64_t start_ns) {
  return period && reached < 2 && monotonic_ns() - start_ns >= (reached == 0 ? period->from_ns : period->to_ns);
}

// The profile's own last moment.
Moment moment_of(const Profile& profile, std::uint64_t time_ns);

// Sets `profile.growth` and the sites' earlier and later figures. A process that had ended by `later` adds nothing.
void set_growth(Profile& profile, const Moment& earlier, const Moment& later);

// From those of a period's two ends that were reached. The profile's own end stands in for the second.
void set_growth(Profile& profile, const std::vector<Moment>& reached);

}  // namespace thimble::heap
