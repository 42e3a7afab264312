// A timeline of fixed size for a run of any length: when it is full, neighbours merge and the interval doubles.
#pragma once

#include <cstdint>

#include "heap/core/record_layout.h"

namespace thimble::heap {

// Over record::kIntervals items.
struct TimelineWriter {
  record::Interval* intervals;
  std::uint32_t& count;
  std::uint64_t& interval_ns;

  // Times never go back. The figure before is taken to have held until now.
  void add(std::uint64_t time_ns, std::uint64_t bytes) const {
    while (time_ns / record::kIntervals >= interval_ns) halve();
    const std::uint64_t before = count == 0 ? 0 : intervals[count - 1].last_bytes;
    for (; count * interval_ns <= time_ns; ++count) intervals[count] = {before, before};
    record::Interval& current = intervals[count - 1];
    if (bytes > current.highest_bytes) current.highest_bytes = bytes;
    current.last_bytes = bytes;
  }

 private:
  void halve() const {
    for (std::uint32_t i = 0; i < count; i += 2) {
      const record::Interval first = intervals[i];
      const record::Interval second = intervals[i + 1 < count ? i + 1 : i];
      intervals[i / 2] = {first.highest_bytes > second.highest_bytes ? first.highest_bytes : second.highest_bytes,
                          second.last_bytes};
    }
    count = (count + 1) / 2;
    interval_ns *= 2;
  }
};

}  // namespace thimble::heap
