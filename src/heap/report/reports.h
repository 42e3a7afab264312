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
  BlameRules blame;
};

// Opens with the three lines that scripts read: "Allocated: ...", "Freed: ..." and "Peak marginal memory use: ...".
std::string text_report(const Profile& profile, const TextOptions& options);

// "outer;inner amount" lines, as flame graph tools take them. Throws if no call sites were recorded.
std::string folded_stacks(const Profile& profile, Measure measure);

std::string html_report(const Profile& profile, const BlameRules& rules = {});

// One screen of `mem top`: what is held now, and the growth of the profile's period. No line is wider than `columns`.
struct Screen {
  std::size_t rows = 24;
  std::size_t columns = 120;
};
std::string live_report(const Profile& profile, const BlameRules& rules, Screen screen, bool by_growth);

// What changed, in total and by call site. Sites are matched by function, because lines move between builds.
std::string text_diff(const Profile& before, const Profile& after, std::size_t top, const BlameRules& rules = {});
std::string json_diff(const Profile& before, const Profile& after, const BlameRules& rules = {});

}  // namespace thimble::heap
