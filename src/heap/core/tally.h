// Adds events to a record. One short lock covers the totals and the site together, so the peak is exact under threads
// and the sites at the peak add up to it.
#pragma once

#include <atomic>
#include <cstdint>

#include "heap/core/events.h"
#include "heap/core/record_layout.h"
#include "heap/core/timeline.h"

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
    if (record::Site* site = site_to_change(site_index, heap_.peak_bytes)) {
      site->allocations += 1;
      site->allocated_bytes += bytes;
      site->live_blocks += 1;
      site->live_bytes += bytes;
    }
    heap_.allocations += 1;
    heap_.allocated_bytes += bytes;
    const std::uint64_t live = heap_bytes();
    if (is_sample_due(live)) sample(live);
    if (live > heap_.rise_mark_bytes) raise_peaks();
  }

  // Mostly 0. Once the heap has fallen far enough for an allocator to give pages back, returns by how much.
  std::uint64_t free(std::uint64_t bytes, std::uint32_t site_index) {
    const Locked locked(heap_.lock);
    if (!locked) {
      count(Event::kLost, 0);
      return 0;
    }
    bytes += header_.overhead_bytes;
    if (record::Site* site = site_to_change(site_index, heap_.peak_bytes)) {
      site->live_blocks -= 1;
      site->live_bytes -= bytes;
    }
    heap_.frees += 1;
    heap_.freed_bytes += bytes;
    const std::uint64_t live = heap_bytes();
    return is_sample_due(live) ? sample_fall(live) : 0;
  }

  void count(Event event, std::uint64_t bytes, std::uint32_t site_index = 0) {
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
      case Event::kUnmap:
        return change_mappings(event, bytes, site_index);
      case Event::kReleasing:
        return;
    }
  }

 private:
  // The clock costs as much as malloc itself, so it is read only this often, or when the heap has moved by this share
  // of its peak. That share is also the most by which the timeline can be off.
  static constexpr std::uint32_t kCallsPerSample = 256;
  static constexpr std::uint64_t kPeakShares = 128;
  // glibc keeps any less than this.
  static constexpr std::uint64_t kLeastFallBytes = 128 << 10;

  static void add(std::uint64_t& counter, std::uint64_t amount) {
    std::atomic_ref(counter).fetch_add(amount, std::memory_order_relaxed);
  }

  std::uint64_t heap_bytes() const { return heap_.allocated_bytes - heap_.freed_bytes; }
  std::uint64_t mapped_bytes() const { return header_.mapped.mapped_bytes - header_.mapped.unmapped_bytes; }

  // One comparison with the mark spares ordinary calls a look at the mappings.
  void raise_peaks() {
    const std::uint64_t heap = heap_bytes();
    const std::uint64_t mapped = mapped_bytes();
    if (heap > heap_.peak_bytes) {
      heap_.peak_bytes = heap;
      header_.peak_ns = header_.sampled_ns;
    }
    if (heap + mapped > header_.total_peak_bytes) header_.total_peak_bytes = heap + mapped;
    const std::uint64_t room = header_.total_peak_bytes - mapped;
    heap_.rise_mark_bytes = room < heap_.peak_bytes ? room : heap_.peak_bytes;
  }

  [[gnu::noinline]] void change_mappings(Event event, std::uint64_t bytes, std::uint32_t site_index) {
    const Locked locked(heap_.lock);
    if (!locked) return add(header_.lost_events, 1);
    record::Mapped& mapped = header_.mapped;
    record::Site* const site = site_index != 0 ? site_to_change(site_index, mapped.peak_bytes) : nullptr;
    if (event == Event::kMap) {
      mapped.maps += 1;
      mapped.mapped_bytes += bytes;
      if (site != nullptr) {
        site->allocations += 1;
        site->allocated_bytes += bytes;
        site->live_bytes += bytes;
      }
    } else {
      mapped.unmaps += 1;
      mapped.unmapped_bytes += bytes;
      if (site != nullptr) site->live_bytes -= bytes;
    }
    add_sample(header_.mapped_timeline, header_.mapped_interval_ns, mapped_bytes());
    if (mapped_bytes() > mapped.peak_bytes) {
      mapped.peak_bytes = mapped_bytes();
      header_.mapped_peak_ns = header_.sampled_ns;
    }
    raise_peaks();
  }

  record::Site* site_to_change(std::uint32_t index, const std::uint64_t& peak_bytes) {
    if ((header_.flags & record::kHasSites) == 0) return nullptr;
    record::Site* site = record::items<record::Site>(header_, header_.sites) + index;
    if (site->saved_peak_bytes != peak_bytes) {
      site->saved_blocks = site->live_blocks;
      site->saved_bytes = site->live_bytes;
      // In this order even if the process is killed in between.
      std::atomic_signal_fence(std::memory_order_release);
      site->saved_peak_bytes = peak_bytes;
    }
    return site;
  }

  bool is_sample_due(std::uint64_t live) {
    const std::uint64_t slack = heap_.peak_bytes / kPeakShares;
    const bool moved = live - heap_.sampled_bytes + slack > 2 * slack;
    return heap_.calls_until_sample-- == 0 || moved;
  }

  [[gnu::noinline]] void sample(std::uint64_t live) {
    add_sample(header_.timeline, header_.interval_ns, live);
    heap_.sampled_bytes = live;
    heap_.calls_until_sample = kCallsPerSample;
    if (live > header_.fall_mark_bytes) header_.fall_mark_bytes = live;
  }

  [[gnu::noinline]] std::uint64_t sample_fall(std::uint64_t live) {
    sample(live);
    const std::uint64_t fall = header_.fall_mark_bytes - live;
    if (fall < kLeastFallBytes || fall < heap_.peak_bytes / kPeakShares) return 0;
    header_.fall_mark_bytes = live;
    return fall;
  }

  void add_sample(record::Section& timeline, std::uint64_t& interval_ns, std::uint64_t bytes) {
    const std::uint64_t now = clock_.now_ns();
    if (now > header_.start_ns + header_.sampled_ns) header_.sampled_ns = now - header_.start_ns;
    TimelineWriter{record::items<record::Interval>(header_, timeline), timeline.count, interval_ns}.add(
        header_.sampled_ns, bytes);
  }

  record::Header& header_;
  record::Heap& heap_;
  Clock clock_;
};

}  // namespace thimble::heap
