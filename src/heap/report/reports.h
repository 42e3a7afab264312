// The ways to show a profile.
#pragma once

#include <cstddef>
#include <string>

#include "heap/profile/profile.h"
#include "heap/report/call_sites.h"

namespace thimble::heap {

struct TextOptions {
  std::size_t top = 5;    // Call sites in each list.
  std::size_t depth = 4;  // Callers under each.
};

// Opens with the three lines that scripts read: "Allocated: ...", "Freed: ..." and "Peak marginal memory use: ...".
std::string text_report(const Profile& profile, const TextOptions& options);

// "outer;inner amount" lines, as flame graph tools take them. Throws if no call sites were recorded.
std::string folded_stacks(const Profile& profile, Measure measure);

std::string html_report(const Profile& profile);

// What changed, in total and by call site. Sites are matched by function, because lines move between builds.
std::string text_diff(const Profile& before, const Profile& after, std::size_t top);
std::string json_diff(const Profile& before, const Profile& after);

}  // namespace thimble::heap
