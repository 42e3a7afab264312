// A finished measurement, with names in place of addresses. Every route produces one, and every report reads one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace thimble::heap {

// Sizes are those requested, plus the profile's `overhead_bytes` for each block.
struct Totals {
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t freed_bytes = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t failed_allocations = 0;
  // Of blocks from before the measurement. They are in no other figure.
  std::uint64_t unknown_frees = 0;
  std::uint64_t unknown_freed_bytes = 0;
  // Anonymous memory that the program maps itself.
  std::uint64_t maps = 0;
  std::uint64_t mapped_bytes = 0;
  std::uint64_t unmapped_bytes = 0;
  std::uint64_t mapped_peak_bytes = 0;
  std::uint64_t total_peak_bytes = 0;  // Of the heap and those mappings together.
  // The kernel's figure, with the probe's own memory. 0 if nobody watched.
  std::uint64_t peak_rss_bytes = 0;
  // What the measuring cost the process.
  std::uint64_t table_bytes = 0;

  // A record that is being written can be read between two of its changes.
  std::uint64_t live_bytes() const { return allocated_bytes > freed_bytes ? allocated_bytes - freed_bytes : 0; }
  std::uint64_t live_blocks() const { return allocations > frees ? allocations - frees : 0; }
};

// The module of a script's line.
inline constexpr char kScriptModuleName[] = "[python]";

// A place in the code. Any part may be unknown.
struct Location {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
  std::string module;
  std::uint64_t address = 0;  // Of the call, as in the module's file.
};

struct Usage {
  std::uint64_t allocations = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t peak_blocks = 0;  // Held when the process was at its peak.
  std::uint64_t peak_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t resident_bytes = 0;  // Of mappings, when the resident set was at its peak.
  // Held at the two ends of Profile::growth.
  std::uint64_t earlier_blocks = 0;
  std::uint64_t earlier_bytes = 0;
  std::uint64_t later_blocks = 0;
  std::uint64_t later_bytes = 0;

  Usage& operator+=(const Usage& other);
};

struct Site {
  std::vector<std::uint32_t> stack;  // Into Profile::locations, innermost first. Empty for the overflow row.
  Usage usage;
  std::uint32_t row = 0;  // In the live record.
};

// Bytes in equal intervals from the start of the process.
struct Timeline {
  std::uint64_t interval_ns = 0;
  std::uint64_t peak_ns = 0;
  std::vector<std::uint64_t> highest_bytes;
  std::vector<std::uint64_t> last_bytes;

  std::uint64_t covered_ns() const { return interval_ns * highest_bytes.size(); }
  // The last figure holds on past the end. `begin_ns` is before `end_ns`.
  std::uint64_t highest_between(std::uint64_t begin_ns, std::uint64_t end_ns) const;
};

// Live records store these numbers.
enum class OwnerKind : std::uint32_t { kMapping, kHeap, kStack, kCode, kData, kFile, kDevice, kAnonymous, kProbe };
inline constexpr std::size_t kOwnerKindCount = 9;

// Part of a resident set.
struct Owner {
  OwnerKind kind = OwnerKind::kAnonymous;
  std::string name;  // A file, or what the program called its mapping; or nothing.
  std::uint64_t bytes = 0;
  std::vector<std::uint32_t> stack;  // That mapped it, if the program did.
};

// One program image: a process that calls exec makes two.
struct Process {
  std::uint32_t pid = 0;
  std::uint32_t parent_pid = 0;
  std::vector<std::string> command;
  bool forked = false;
  Totals totals;
  Timeline timeline;
  std::vector<Site> sites;
  std::uint64_t start_ns = 0;  // CLOCK_MONOTONIC.
  std::uint64_t duration_ns = 0;
  Timeline mapped_timeline;
  Timeline resident_timeline;
  std::vector<Site> mapping_sites;  // Sizes are those reserved, and the peak is that of the mappings.
  std::vector<Owner> owners;        // At or near the peak of the resident set.

  std::string command_line() const;
};

// The most that all processes held at one moment. 0 where it is not known.
struct CombinedPeaks {
  std::uint64_t heap_bytes = 0;
  std::uint64_t total_bytes = 0;     // With anonymous mappings.
  std::uint64_t resident_bytes = 0;  // A page that they share counts once.
};

// From the start of the first process.
struct Period {
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
};

struct Profile {
  std::string route;  // "run", "attach" or "ltrace".
  std::string subject;
  std::optional<int> exit_status;
  std::optional<int> signal;
  std::uint64_t overhead_bytes = 0;
  std::uint64_t lines_not_understood = 0;  // Of a log.
  std::uint64_t calls_set_aside = 0;       // Of a log, as impossible.
  std::vector<Location> locations;
  std::vector<Process> processes;     // At least one, in the order in which they started.
  std::vector<std::string> not_seen;  // Sentences.
  // Those of them by which the peaks may be too low by any amount. No gate passes on such figures.
  std::vector<std::string> unmeasured;
  bool is_cut_short = false;  // Some process was still running.
  CombinedPeaks combined;
  std::uint64_t peak_rss_bytes = 0;  // Of any one process, also of one that has no record.
  std::optional<Period> growth;
  std::map<std::string, std::string> build_ids;  // Raw bytes, by module.

  void add_unmeasured(const std::string& sentence);

  // Sums, except that a peak is the highest of any one process.
  Totals totals() const;
  // That with the highest of `peak`.
  const Process& largest_process(std::uint64_t Totals::* peak = &Totals::peak_bytes) const;
};

}  // namespace thimble::heap
