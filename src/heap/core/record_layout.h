// The heap record: one file for each measured process, which maps it and keeps it up to date in place. It holds sums,
// never events, so it has a fixed size and is complete whenever the process dies. docs/heap-record.md describes it.
// Records are kept by users: a field never moves or changes its meaning within a version.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/core/block.h"
#include "heap/core/spin_lock.h"

namespace thimble::heap::record {

inline constexpr std::uint64_t kMagic = 0x504145484d494854;  // "THIMHEAP"
inline constexpr std::uint32_t kVersion = 2;

enum Flag : std::uint32_t {
  kHasSites = 1 << 0,
  kForked = 1 << 1,          // The process began as a copy of its parent, not by loading a program.
  kAttached = 1 << 2,        // Recording began after the process did.
  kOwnAllocator = 1 << 3,    // The program defines malloc itself, ahead of the probe.
  kOwnOperators = 1 << 4,    // The program defines operator new or delete itself.
  kOtherAllocator = 1 << 5,  // malloc is not the C library's.
  kSanitizer = 1 << 6,
  kDeepBinding = 1 << 7,     // A library was loaded with RTLD_DEEPBIND, and could not be led to the hooks.
  kOtherNamespace = 1 << 8,  // A library was loaded by dlmopen, with a C library of its own.
};

// An array further on in the file. Only the first `count` items mean anything; the rest is usually a hole.
struct Section {
  std::uint64_t offset;
  std::uint32_t capacity;
  std::uint32_t count;
};

// All that an ordinary call changes, in one cache line.
struct alignas(64) Heap {
  SpinLock lock;
  std::uint32_t calls_until_sample;
  std::uint64_t allocations;
  std::uint64_t frees;
  std::uint64_t allocated_bytes;
  std::uint64_t freed_bytes;
  std::uint64_t peak_bytes;
  std::uint64_t sampled_bytes;    // Live at the timeline's last sample.
  std::uint64_t rise_mark_bytes;  // Above this the heap makes a new peak, alone or together with the mappings.
};

struct Mapped {
  std::uint64_t maps;
  std::uint64_t unmaps;
  std::uint64_t mapped_bytes;
  std::uint64_t unmapped_bytes;
  std::uint64_t peak_bytes;
};

// What `thimble mem` finds by watching the process from outside. It alone writes this, and the two sections.
struct Watch {
  std::uint32_t answered;  // The last of Header::asked that it has looked after.
  std::uint32_t unused;
  std::uint64_t ask_above_bytes;  // A peak resident set that would be news to it.
  std::uint64_t alive_ns;         // When the process was last seen.
  std::uint64_t peak_bytes;
  std::uint64_t peak_ns;
  std::uint64_t combined_peak_bytes;  // Of all the run's processes at one moment.
  std::uint64_t owners_ns;            // When the resident set was divided among `owners`.
  std::uint64_t interval_ns;
  Section timeline;
  Section owners;
};

struct Header {
  std::uint64_t magic;
  std::uint32_t version;
  std::uint32_t flags;
  std::uint32_t pid;
  std::uint32_t parent_pid;
  std::uint64_t start_ns;        // CLOCK_MONOTONIC. Other times count from here.
  std::uint64_t overhead_bytes;  // Added to every block.
  std::uint64_t command_bytes;   // The command line opens the text, with a zero after each word.
  std::uint64_t peak_ns;
  std::uint64_t interval_ns;  // Of the timeline.
  Heap heap;
  Mapped mapped;
  std::uint64_t failed_allocations;
  std::uint64_t unknown_frees;  // Of blocks whose allocation was not seen.
  std::uint64_t unknown_freed_bytes;
  std::uint64_t missed_frees;  // Found out when the address was handed out again. They are part of `heap.frees`.
  std::uint64_t lost_events;
  std::uint64_t table_peak_bytes;
  Section timeline;
  Section text;
  Section modules;
  Section frames;
  Section sites;
  // Version 1 ends here.
  std::uint64_t total_peak_bytes;  // Of the heap and the anonymous mappings together.
  std::uint64_t mapped_peak_ns;
  std::uint64_t mapped_interval_ns;
  Section mapped_timeline;
  Watch watch;
  std::uint32_t asked;          // How often the process has asked to be looked at.
  std::uint32_t replacing;      // It is calling exec: what is under its id may be another program.
  std::uint64_t mapping_table;  // The address of its RangeSet.
  std::uint64_t sampled_ns;
  std::uint64_t fall_mark_bytes;  // The highest sample since the heap was last said to have fallen.
  SpinLock text_lock;             // Also for the modules.
};

struct Interval {
  std::uint64_t highest_bytes;
  std::uint64_t last_bytes;
};

struct Module {
  std::uint64_t bias;  // An address in the process, less the same address in the file.
  std::uint32_t path;  // An offset into the text.
  std::uint32_t build_id_bytes;
  std::uint8_t build_id[32];
};

inline constexpr std::uint32_t kNoModule = 0xffffffff;
// A line of a script. The text holds its file and then its function; see script_address().
inline constexpr std::uint32_t kScriptModule = 0xfffffffe;
// No code: the outermost frame of every stack that called mmap, which so has a site apart from any that called malloc.
inline constexpr std::uint32_t kMappingModule = 0xfffffffd;

// No return address has the top bit set.
inline constexpr std::uint64_t kScriptBit = std::uint64_t{1} << 63;
constexpr std::uint64_t script_address(std::uint32_t text_offset, std::uint32_t line) {
  return kScriptBit | std::uint64_t{text_offset} << 32 | line;
}
inline constexpr std::uint64_t kMappingAddress = 1;

// Frames form a tree. Frame 0 is its root and stands for no code; a caller comes before those it calls.
struct Frame {
  std::uint64_t return_address;
  std::uint32_t caller;
  std::uint32_t module;
};

// The counters of one call stack. Site 0 takes whatever of the heap does not fit. A site of mappings counts no blocks,
// as any part of one may be unmapped, and its peak is that of the mappings.
//
// Copying every site at each new peak would be slow. So a site saves its figures only before it next changes, with the
// peak that they belong to. If `saved_peak_bytes` is not the heap's peak, the site has not changed since that peak.
struct alignas(64) Site {
  std::uint64_t frame;  // The innermost.
  std::uint64_t allocations;
  std::uint64_t allocated_bytes;
  std::uint64_t live_blocks;
  std::uint64_t live_bytes;
  std::uint64_t saved_peak_bytes;
  std::uint64_t saved_blocks;
  std::uint64_t saved_bytes;
};

// Part of the resident set.
struct Owner {
  std::uint64_t bytes;
  std::uint32_t kind;  // An OwnerKind.
  std::uint32_t site;  // That mapped it, or 0.
  char name[112];      // Its end, if it is longer. The last byte is 0.
};

inline constexpr std::size_t kVersion1HeaderBytes = 296;
static_assert(sizeof(Header) == 512 && offsetof(Header, heap) == 64 && offsetof(Header, timeline) == 216);
static_assert(offsetof(Header, total_peak_bytes) == kVersion1HeaderBytes && offsetof(Header, watch) == 336);
static_assert(sizeof(Watch) == 96 && sizeof(Owner) == 128);
static_assert(sizeof(Module) == 48 && sizeof(Frame) == 16 && sizeof(Site) == 64);

// The sections that the process fills as it goes start at multiples of this, which is at least a page on every
// supported machine.
inline constexpr std::uint64_t kChunkBytes = 64 << 10;
inline constexpr std::uint32_t kIntervals = 512;
inline constexpr std::uint32_t kMostOwners = 1024;
inline constexpr std::uint32_t kMostFrames = 1 << 21;

// Fills in a zeroed header, and returns the size of the file.
inline std::uint64_t lay_out(Header& header, std::uint32_t flags) {
  header.version = kVersion;
  header.flags = flags;
  header.interval_ns = header.mapped_interval_ns = header.watch.interval_ns = 1 << 10;
  std::uint64_t end = sizeof(Header);
  const auto place = [&end](Section& section, std::uint32_t capacity, std::size_t item_bytes) {
    section = {end, capacity, 0};
    end += capacity * item_bytes;
  };
  place(header.timeline, kIntervals, sizeof(Interval));
  place(header.mapped_timeline, kIntervals, sizeof(Interval));
  const bool has_sites = (flags & kHasSites) != 0;
  place(header.text, (has_sites ? 64 : 1) * kChunkBytes - end, 1);
  place(header.modules, has_sites ? 4096 : 0, sizeof(Module));
  place(header.frames, has_sites ? kMostFrames : 0, sizeof(Frame));
  place(header.sites, has_sites ? 1 << kSiteBits : 0, sizeof(Site));
  place(header.watch.timeline, kIntervals, sizeof(Interval));
  place(header.watch.owners, kMostOwners, sizeof(Owner));
  header.timeline.count = 1;
  header.frames.count = header.sites.count = has_sites ? 1 : 0;
  header.magic = kMagic;
  return end;
}

template <class Item>
Item* items(Header& header, const Section& section) {
  return reinterpret_cast<Item*>(reinterpret_cast<char*>(&header) + section.offset);
}

}  // namespace thimble::heap::record
