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
  return *this;
}

std::string Process::command_line() const {
  std::string line;
  for (const std::string& word : command) line += (line.empty() ? "" : " ") + word;
  return line;
}

Totals Profile::totals() const {
  Totals all;
  for (const Process& process : processes) {
    for (const auto sum : {&Totals::allocations, &Totals::frees, &Totals::allocated_bytes, &Totals::freed_bytes,
                           &Totals::failed_allocations, &Totals::unknown_frees, &Totals::unknown_freed_bytes,
                           &Totals::maps, &Totals::mapped_bytes, &Totals::unmapped_bytes}) {
      all.*sum += process.totals.*sum;
    }
    for (const auto peak : {&Totals::peak_bytes, &Totals::mapped_peak_bytes, &Totals::table_bytes}) {
      all.*peak = std::max(all.*peak, process.totals.*peak);
    }
  }
  return all;
}

const Process& Profile::largest_process() const {
  THIMBLE_CHECK(!processes.empty());
  return *std::max_element(processes.begin(), processes.end(), [](const Process& a, const Process& b) {
    return a.totals.peak_bytes < b.totals.peak_bytes;
  });
}

}  // namespace thimble::heap
