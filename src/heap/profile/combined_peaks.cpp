#include "heap/profile/combined_peaks.h"

#include <algorithm>

#include "heap/core/record_layout.h"

namespace thimble::heap {
namespace {

struct Step {
  std::uint64_t time_ns;
  std::int64_t change_bytes;

  // At one moment, falls come first.
  auto operator<=>(const Step&) const = default;
};

void add_steps(const Process& process, bool with_mappings, std::vector<Step>& steps) {
  const Timeline none;
  const Timeline& mapped = with_mappings ? process.mapped_timeline : none;
  const std::uint64_t exact_peak = with_mappings ? process.totals.total_peak_bytes : process.totals.peak_bytes;
  const std::uint64_t interval_ns = std::max(process.timeline.interval_ns, mapped.interval_ns);
  std::uint64_t held = 0;
  const auto hold = [&](std::uint64_t time_ns, std::uint64_t bytes) {
    if (bytes != held) steps.push_back({process.start_ns + time_ns, static_cast<std::int64_t>(bytes - held)});
    held = bytes;
  };
  // One more than the timelines have, for what is held from their end on.
  for (std::uint64_t i = 0; i <= record::kIntervals && i * interval_ns <= process.duration_ns; ++i) {
    const std::uint64_t begin = i * interval_ns;
    const std::uint64_t end = begin + interval_ns;
    hold(begin,
         std::min(exact_peak, process.timeline.highest_between(begin, end) + mapped.highest_between(begin, end)));
  }
  hold(process.duration_ns + 1, 0);
}

std::uint64_t highest_sum(const Profile& profile, bool with_mappings) {
  std::vector<Step> steps;
  for (const Process& process : profile.processes) add_steps(process, with_mappings, steps);
  std::sort(steps.begin(), steps.end());
  std::uint64_t sum = 0;
  std::uint64_t highest = 0;
  for (const Step& step : steps) highest = std::max(highest, sum += static_cast<std::uint64_t>(step.change_bytes));
  return highest;
}

}  // namespace

void combine_peaks(Profile& profile) {
  const Totals totals = profile.totals();
  CombinedPeaks& combined = profile.combined;
  combined.heap_bytes = std::max(totals.peak_bytes, highest_sum(profile, false));
  combined.total_bytes = std::max(totals.total_peak_bytes, highest_sum(profile, true));
  combined.resident_bytes = std::max(combined.resident_bytes, totals.peak_rss_bytes);
}

}  // namespace thimble::heap
