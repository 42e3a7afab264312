// What a process's resident set is made of. Every byte of the kernel's figure gets one owner and one kind.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace thimble::heap {

enum class PageKind { kHeap, kAnonymous, kStack, kDirtyFile, kCleanFile };
inline constexpr std::size_t kPageKindCount = 5;

// Shared pages are those that another process has mapped too.
struct Resident {
  std::uint64_t private_bytes = 0;
  std::uint64_t shared_bytes = 0;

  std::uint64_t bytes() const { return private_bytes + shared_bytes; }
  Resident& operator+=(const Resident& other) {
    private_bytes += other.private_bytes;
    shared_bytes += other.shared_bytes;
    return *this;
  }
};

struct LedgerRow {
  std::string owner;  // A file, or a name in square brackets.
  std::array<Resident, kPageKindCount> kinds;

  Resident& operator[](PageKind kind) { return kinds[static_cast<std::size_t>(kind)]; }
  Resident total() const;
};

enum class DeviceKind { kDmaBuffer, kGpu, kOther };

struct DeviceMemory {
  DeviceKind kind;
  std::string name;              // Of the device, the driver or the buffers' exporter.
  std::uint64_t held_bytes = 0;  // Through open descriptors, where the driver tells.
  std::uint64_t mapped_bytes = 0;
  std::uint64_t resident_bytes = 0;  // What of that the kernel counts in RSS.
};

struct Ledger {
  pid_t pid = 0;
  std::string command;
  std::vector<LedgerRow> rows;  // Largest first.
  std::uint64_t rss_bytes = 0;  // The kernel's own total. The rows and `unattributed_bytes` add up to it.
  std::int64_t unattributed_bytes = 0;
  std::uint64_t pss_bytes = 0;
  std::uint64_t peak_rss_bytes = 0;
  std::uint64_t swapped_bytes = 0;
  // Parts of the resident heap. The rest is in use.
  std::uint64_t heap_free_bytes = 0;
  std::uint64_t heap_unexamined_bytes = 0;
  std::uint64_t probe_bytes = 0;  // What measuring the process adds to it.
  std::vector<DeviceMemory> devices;
  std::vector<std::string> not_seen;

  LedgerRow sum() const;
  std::uint64_t heap_in_use_bytes() const {
    return sum()[PageKind::kHeap].bytes() - heap_free_bytes - heap_unexamined_bytes;
  }
};

Ledger read_ledger(pid_t pid);

std::string ledger_text(const Ledger& ledger, std::size_t top);
std::string ledger_json(const Ledger& ledger);

}  // namespace thimble::heap
