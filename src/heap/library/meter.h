// Running totals, and the open scopes that watch them. All zeroes is a new meter. The caller locks.
//
// An allocation raises only the meter's own recent peak. That is passed on to every open scope whenever one begins or
// is read, so a call costs the same however many there are.
#pragma once

#include <algorithm>
#include <cstdint>

namespace thimble::heap {

struct Gauge {
  std::uint64_t rises;
  std::uint64_t falls;
  std::uint64_t risen_bytes;
  std::uint64_t fallen_bytes;
  std::int64_t peak_bytes;

  // One thread's can be negative: it may free what others allocated.
  std::int64_t bytes() const { return static_cast<std::int64_t>(risen_bytes - fallen_bytes); }

  void rise(std::uint64_t amount) {
    rises += 1;
    risen_bytes += amount;
    peak_bytes = std::max(peak_bytes, bytes());
  }

  void fall(std::uint64_t amount) {
    falls += 1;
    fallen_bytes += amount;
  }
};

// The gauges when the watch began, with their peaks since.
struct Watch {
  Gauge heap;
  Gauge mapped;
  Watch* next;
};

struct Meter {
  Gauge heap;
  Gauge mapped;
  Watch* watches;

  void pass_on_peaks() {
    for (Watch* watch = watches; watch != nullptr; watch = watch->next) {
      watch->heap.peak_bytes = std::max(watch->heap.peak_bytes, heap.peak_bytes);
      watch->mapped.peak_bytes = std::max(watch->mapped.peak_bytes, mapped.peak_bytes);
    }
    heap.peak_bytes = heap.bytes();
    mapped.peak_bytes = mapped.bytes();
  }

  void open(Watch& watch) {
    pass_on_peaks();
    watch = {heap, mapped, watches};
    watches = &watch;
  }

  void close(const Watch& watch) {
    Watch** link = &watches;
    while (*link != nullptr && *link != &watch) link = &(*link)->next;
    if (*link != nullptr) *link = watch.next;
  }
};

}  // namespace thimble::heap
