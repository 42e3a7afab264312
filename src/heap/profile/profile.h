// A finished measurement, with names in place of addresses. Every route produces one, and every report reads one.
#pragma once

#include <cstdint>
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
  // What the measuring cost the process.
  std::uint64_t table_bytes = 0;

  // A record that is being written can be read between two of its changes.
  std::uint64_t live_bytes() const { return allocated_bytes > freed_bytes ? allocated_bytes - freed_bytes : 0; }
  std::uint64_t live_blocks() const { return allocations > frees ? allocations - frees : 0; }
};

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

  Usage& operator+=(const Usage& other);
};

struct Site {
  std::vector<std::uint32_t> stack;  // Into Profile::locations, innermost first. Empty for the overflow row.
  Usage usage;
};

// Live bytes in equal intervals from the start of the process.
struct Timeline {
  std::uint64_t interval_ns = 0;
  std::uint64_t peak_ns = 0;
  std::vector<std::uint64_t> highest_bytes;
  std::vector<std::uint64_t> last_bytes;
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

  std::string command_line() const;
};

struct Profile {
  std::string route;  // "run", "attach" or "ltrace".
  std::string subject;
  std::optional<int> exit_status;
  std::optional<int> signal;
  std::uint64_t overhead_bytes = 0;
  std::uint64_t lines_not_understood = 0;  // Of a log.
  std::vector<Location> locations;
  std::vector<Process> processes;     // At least one, in the order in which they started.
  std::vector<std::string> not_seen;  // Sentences.

  // Sums, except that a peak is the highest of any one process.
  Totals totals() const;
  const Process& largest_process() const;
};

}  // namespace thimble::heap
