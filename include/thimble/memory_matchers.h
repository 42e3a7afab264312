// GoogleTest matchers for thimble/memory.h, which print the figures when they fail. None matches a usage that is not
// complete, so a test cannot pass by seeing nothing.
//
//   thimble::MemoryScope scope;
//   decode(frame);
//   EXPECT_THAT(scope.usage(), thimble::PeaksWithin(1 << 20));
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <ostream>

#include "thimble/memory.h"

namespace thimble {

inline void PrintTo(const MemoryUsage& usage, std::ostream* out) {
  if (usage.complete == 0) {
    *out << "not measured: calls to malloc do not all reach libthimble_memory";
    return;
  }
  *out << "peak " << usage.peak_bytes << " bytes, " << usage.change_bytes << " kept; " << usage.allocation_count
       << " allocations of " << usage.allocated_bytes << " bytes, " << usage.free_count << " frees; " << usage.map_count
       << " mappings with a peak of " << usage.peak_mapped_bytes << " bytes, " << usage.mapped_change_bytes << " kept";
}

/// Compares one figure of a usage with a limit. It allocates nothing until GoogleTest takes it.
class MemoryMatcher {
 public:
  using is_gtest_matcher = void;
  using Figure = uint64_t (*)(const MemoryUsage&);

  MemoryMatcher(const char* verb, uint64_t limit, const char* unit, Figure figure)
      : verb_(verb), unit_(unit), limit_(limit), figure_(figure) {}

  bool MatchAndExplain(const MemoryUsage& usage, std::ostream* out) const {
    if (usage.complete == 0) return false;
    const uint64_t figure = figure_(usage);
    if (out != nullptr && figure > limit_) *out << "which is " << figure - limit_ << " over";
    return figure <= limit_;
  }

  void DescribeTo(std::ostream* out) const { *out << verb_ << " at most " << limit_ << " " << unit_; }
  void DescribeNegationTo(std::ostream* out) const { *out << verb_ << " more than " << limit_ << " " << unit_; }

 private:
  const char* verb_;
  const char* unit_;
  uint64_t limit_;
  Figure figure_;
};

inline MemoryMatcher PeaksWithin(uint64_t bytes) {
  return {"peaks at", bytes, "bytes of heap", [](const MemoryUsage& usage) { return usage.peak_bytes; }};
}

/// The two peaks are added, whether or not they came at one moment.
inline MemoryMatcher PeaksWithinIncludingMappings(uint64_t bytes) {
  return {"peaks at", bytes, "bytes of heap and mappings",
          [](const MemoryUsage& usage) { return usage.peak_bytes + usage.peak_mapped_bytes; }};
}

inline MemoryMatcher AllocatedAtMost(uint64_t times) {
  return {"makes", times, "allocations or mappings",
          [](const MemoryUsage& usage) { return usage.allocation_count + usage.map_count; }};
}

inline MemoryMatcher AllocatedNothing() { return AllocatedAtMost(0); }

/// Neither the heap nor the mappings are larger than at the start.
inline MemoryMatcher KeptNothing() {
  return {"keeps", 0, "bytes", [](const MemoryUsage& usage) {
            const auto kept = [](int64_t change) { return static_cast<uint64_t>(change > 0 ? change : 0); };
            return kept(usage.change_bytes) + kept(usage.mapped_change_bytes);
          }};
}

}  // namespace thimble
