// Adds events to a record. One short lock covers the totals and the site together, so the peak is exact under threads
// and the sites at the peak add up to it.
#pragma once

#include <atomic>
#include <cstdint>

#include "heap/core/events.h"
#include "heap/core/record_layout.h"

namespace thimble::heap {

// `Clock::now_ns()` is on the clock of the record's `start_ns`.
template <class Clock>
class Tally {
 public:
  explicit Tally(record::Header& header, Clock clock = {}) : header_(header), heap_(header.heap), clock_(clock) {}

  void allocate(std::uint64_t bytes, std::uint32_t site_index) {
    const Locked locked(heap_.lock);
    if (!locked) return count(Event::kLost, 0);
    bytes += header_.overhead_bytes;
    if (record::Site* site = site_to_change(site_index)) {
      site->allocations += 1;
      site->allocated_bytes += bytes;
      site->live_blocks += 1;
      site->live_bytes += bytes;
    }
    heap_.allocations += 1;
    heap_.allocated_bytes += bytes;
    const std::uint64_t live = sample_if_due();
    if (live > heap_.peak_bytes) {
      heap_.peak_bytes = live;
      header_.peak_ns = heap_.sampled_ns;
    }
  }

  void free(std::uint64_t bytes, std::uint32_t site_index) {
    const Locked locked(heap_.lock);
    if (!locked) return count(Event::kLost, 0);
    bytes += header_.overhead_bytes;
    if (record::Site* site = site_to_change(site_index)) {
      site->live_blocks -= 1;
      site->live_bytes -= bytes;
    }
    heap_.frees += 1;
    heap_.freed_bytes += bytes;
    sample_if_due();
  }

  void count(Event event, std::uint64_t bytes) {
    switch (event) {
      case Event::kFailedAllocation:
        return add(header_.failed_allocations, 1);
      case Event::kUnknownFree:
        add(header_.unknown_freed_bytes, bytes);
        return add(header_.unknown_frees, 1);
      case Event::kMissedFree:
        return add(header_.missed_frees, 1);
      case Event::kLost:
        return add(header_.lost_events, 1);
      case Event::kMap:
        return map(bytes);
      case Event::kUnmap:
        header_.mapped.unmaps += 1;
        header_.mapped.unmapped_bytes += bytes;
        return;
    }
  }

 private:
  // The clock costs as much as malloc itself, so it is read only this often, or when the heap has moved by this share
  // of its peak. That share is also the most by which the timeline can be off.
  static constexpr std::uint32_t kCallsPerSample = 256;
  static constexpr std::uint64_t kPeakShares = 128;

  static void add(std::uint64_t& counter, std::uint64_t amount) {
    std::atomic_ref(counter).fetch_add(amount, std::memory_order_relaxed);
  }

  void map(std::uint64_t bytes) {
    record::Mapped& mapped = header_.mapped;
    mapped.maps += 1;
    mapped.mapped_bytes += bytes;
    const std::uint64_t live = mapped.mapped_bytes - mapped.unmapped_bytes;
    if (live > mapped.peak_bytes) mapped.peak_bytes = live;
  }

  record::Site* site_to_change(std::uint32_t index) {
    if ((header_.flags & record::kHasSites) == 0) return nullptr;
    record::Site* site = record::items<record::Site>(header_, header_.sites) + index;
    if (site->saved_peak_bytes != heap_.peak_bytes) {
      site->saved_blocks = site->live_blocks;
      site->saved_bytes = site->live_bytes;
      // In this order even if the process is killed in between.
      std::atomic_signal_fence(std::memory_order_release);
      site->saved_peak_bytes = heap_.peak_bytes;
    }
    return site;
  }

  // Returns the live bytes.
  std::uint64_t sample_if_due() {
    const std::uint64_t live = heap_.allocated_bytes - heap_.freed_bytes;
    const std::uint64_t slack = heap_.peak_bytes / kPeakShares;
    const bool moved = live - heap_.sampled_bytes + slack > 2 * slack;
    if (heap_.calls_until_sample-- == 0 || moved) sample(live);
    return live;
  }

  [[gnu::noinline]] void sample(std::uint64_t live) {
    auto* const intervals = record::items<record::Interval>(header_, header_.timeline);
    std::uint32_t& count = header_.timeline.count;
    const std::uint64_t now = clock_.now_ns();
    if (now > header_.start_ns + heap_.sampled_ns) heap_.sampled_ns = now - header_.start_ns;
    while (heap_.sampled_ns / record::kIntervals >= header_.interval_ns) halve_timeline(intervals, count);
    for (; count * header_.interval_ns <= heap_.sampled_ns; ++count) {
      intervals[count] = {heap_.sampled_bytes, heap_.sampled_bytes};
    }
    record::Interval& current = intervals[count - 1];
    if (live > current.highest_bytes) current.highest_bytes = live;
    current.last_bytes = heap_.sampled_bytes = live;
    heap_.calls_until_sample = kCallsPerSample;
  }

  void halve_timeline(record::Interval* intervals, std::uint32_t& count) {
    for (std::uint32_t i = 0; i < count; i += 2) {
      const record::Interval first = intervals[i];
      const record::Interval second = intervals[i + 1 < count ? i + 1 : i];
      intervals[i / 2] = {first.highest_bytes > second.highest_bytes ? first.highest_bytes : second.highest_bytes,
                          second.last_bytes};
    }
    count = (count + 1) / 2;
    header_.interval_ns *= 2;
  }

  record::Header& header_;
  record::Heap& heap_;
  Clock clock_;
};

}  // namespace thimble::heap
