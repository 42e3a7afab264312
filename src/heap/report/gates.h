// Limits for a build to check. A limit is passed only if the figure is under it and nothing could be hiding from it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "heap/profile/profile.h"
#include "heap/report/blame.h"

namespace thimble::heap {

struct Limits {
  std::optional<std::uint64_t> peak_bytes;   // The heap of any one process.
  std::optional<std::uint64_t> total_bytes;  // The heaps and anonymous mappings of all processes at once.
  std::optional<std::uint64_t> rss_bytes;    // The resident pages of all processes at once.
  bool allow_unseen = false;
};

struct Verdict {
  std::string over;  // Which limits were exceeded, and by whom.
  std::uint64_t needed_bytes = 0;
  std::string unknown;  // Why a limit that was not exceeded cannot be said to hold.
  std::vector<std::string> warnings;

  bool passes() const { return over.empty() && unknown.empty(); }
};

Verdict judge(const Profile& profile, const Limits& limits, const BlameRules& rules);

}  // namespace thimble::heap
