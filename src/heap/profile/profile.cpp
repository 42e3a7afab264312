#include "heap/profile/profile.h"

#include <algorithm>

#include "base/error.h"

namespace thimble::heap {

Usage& Usage::operator+=(const Usage& other) {
  allocations += other.allocations;
  allocated_bytes += other.allocated_bytes;
  peak_blocks += other.peak_blocks;
  peak_bytes += other.peak_bytes;
  live_blocks += other.live_blocks;
  live_bytes += other.live_bytes;
  resident_bytes += other.resident_bytes;
  earlier_blocks += other.earlier_blocks;
  earlier_bytes += other.earlier_bytes;
  later_blocks += other.later_blocks;
  later_bytes += other.later_bytes;
  return *this;
}

std::uint64_t Timeline::highest_between(std::uint64_t begin_ns, std::uint64_t end_ns) const {
  if (highest_bytes.empty() || interval_ns == 0) return 0;
  const std::uint64_t first = begin_ns / interval_ns;
  if (first >= highest_bytes.size()) return last_bytes.back();
  const std::uint64_t last = std::clamp<std::uint64_t>((end_ns - 1) / interval_ns, first, highest_bytes.size() - 1);
  return *std::max_element(highest_bytes.begin() + first, highest_bytes.begin() + last + 1);
}

std::string Process::command_line() const {
  std::string line;
  for (const std::string& word : command) line += (line.empty() ? "" : " ") + word;
  return line;
}

void Profile::add_unmeasured(const std::string& sentence) {
  if (std::find(unmeasured.begin(), unmeasured.end(), sentence) != unmeasured.end()) return;
  not_seen.insert(not_seen.begin() + std::min(unmeasured.size(), not_seen.size()), sentence);
  unmeasured.push_back(sentence);
}

Totals Profile::totals() const {
  Totals all = {.peak_rss_bytes = peak_rss_bytes};
  for (const Process& process : processes) {
    for (const auto sum : {&Totals::allocations, &Totals::frees, &Totals::allocated_bytes, &Totals::freed_bytes,
                           &Totals::failed_allocations, &Totals::unknown_frees, &Totals::unknown_freed_bytes,
                           &Totals::maps, &Totals::mapped_bytes, &Totals::unmapped_bytes}) {
      all.*sum += process.totals.*sum;
    }
    for (const auto peak : {&Totals::peak_bytes, &Totals::mapped_peak_bytes, &Totals::total_peak_bytes,
                            &Totals::peak_rss_bytes, &Totals::table_bytes}) {
      all.*peak = std::max(all.*peak, process.totals.*peak);
    }
  }
  return all;
}

const Process& Profile::largest_process(std::uint64_t Totals::* peak) const {
  THIMBLE_CHECK(!processes.empty());
  return *std::max_element(processes.begin(), processes.end(),
                           [peak](const Process& a, const Process& b) { return a.totals.*peak < b.totals.*peak; });
}

}  // namespace thimble::heap
