#include "heap/ledger/ledger.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/byte_size.h"
#include "base/error.h"
#include "heap/ledger/devices.h"
#include "heap/ledger/free_space.h"
#include "heap/ledger/shares.h"
#include "heap/proc/proc_files.h"
#include "heap/proc/remote_memory.h"
#include "heap/profile/profile.h"

namespace thimble::heap {
namespace {

// Returns smaps, and sets the kernel's total. A running process may change between the two reads, so try a few times.
std::string read_agreeing(Ledger& ledger) {
  constexpr int kAttempts = 8;
  const bool has_rollup = access("/proc/self/smaps_rollup", R_OK) == 0;
  for (int attempt = 1;; ++attempt) {
    std::string smaps = read_proc_file(ledger.pid, "smaps");
    std::uint64_t sum = 0;
    for (const Mapping& mapping : parse_mappings(smaps)) sum += bytes_of(mapping.fields, "Rss");
    ledger.rss_bytes = has_rollup ? bytes_of(read_proc_file(ledger.pid, "smaps_rollup"), "Rss") : sum;
    ledger.unattributed_bytes = static_cast<std::int64_t>(ledger.rss_bytes - sum);
    if (ledger.unattributed_bytes == 0 || attempt == kAttempts) return smaps;
  }
}

void examine_heap(Ledger& ledger, const std::vector<Mapping>& mappings) {
  const std::uint64_t heap_bytes = ledger.sum()[PageKind::kHeap].bytes();
  if (RemoteMemory(ledger.pid, RemoteMemory::Access::kRead).error() != 0) {
    ledger.heap_unexamined_bytes = heap_bytes;
    ledger.not_seen.emplace_back(
        "Free space in the heap, and large heap blocks, which are under other anonymous memory: no permission to trace "
        "the process.");
    return;
  }
  const FreeSpace found = free_space_of(ledger.pid, mappings);
  if (found.unexamined_bytes > 0) {
    ledger.not_seen.push_back(format("Free space in {} of the heap, which kept changing or is not glibc's alone.",
                                     format_byte_size(found.unexamined_bytes)));
  }
  ledger.heap_unexamined_bytes = std::min(found.unexamined_bytes / kKiB * kKiB, heap_bytes);
  ledger.heap_free_bytes = std::min(found.resident_bytes / kKiB * kKiB, heap_bytes - ledger.heap_unexamined_bytes);
}

void note_gaps(Ledger& ledger, const std::string& status) {
  if (ledger.unattributed_bytes != 0)
    ledger.not_seen.emplace_back("What changed as it was read: the unattributed row.");
  if (const std::uint64_t huge = bytes_of(status, "HugetlbPages")) {
    ledger.not_seen.push_back(
        format("{} of hugetlbfs pages, which the kernel leaves out of RSS.", format_byte_size(huge)));
  }
  ledger.not_seen.emplace_back(
      "Heap is glibc's; another allocator's is under other anonymous memory. Blocks in threads' caches count as in "
      "use.");
  ledger.not_seen.push_back(
      format("Outside RSS: {} swapped out, {} of page tables, and the kernel's and devices' memory.",
             format_byte_size(ledger.swapped_bytes), format_byte_size(bytes_of(status, "VmPTE"))));
}

}  // namespace

Resident LedgerRow::total() const {
  Resident all;
  for (const Resident& kind : kinds) all += kind;
  return all;
}

LedgerRow Ledger::sum() const {
  LedgerRow all;
  for (const LedgerRow& row : rows) {
    for (std::size_t i = 0; i < kPageKindCount; ++i) all.kinds[i] += row.kinds[i];
  }
  return all;
}

Ledger read_ledger(pid_t pid) {
  const std::string status = read_proc_file(pid, "status");
  if (field_of(status, "VmRSS").empty()) fail("process {} has no memory: it has ended, or is a kernel thread", pid);
  Ledger ledger = {.pid = pid,
                   .command = Process{.command = command_of(pid)}.command_line(),
                   .peak_rss_bytes = bytes_of(status, "VmHWM"),
                   .swapped_bytes = bytes_of(status, "VmSwap")};
  const std::string smaps = read_agreeing(ledger);
  ledger.peak_rss_bytes = std::max(ledger.peak_rss_bytes, ledger.rss_bytes);
  const std::vector<Mapping> mappings = parse_mappings(smaps);
  std::map<std::string, LedgerRow> rows;
  for (const Mapping& mapping : mappings) ledger.pss_bytes += bytes_of(mapping.fields, "Pss");
  for (const Share& share : resident_shares(pid, mappings, {})) {
    rows[share.owner][share.kind] += share.resident;
    if (share.owner_kind == OwnerKind::kProbe) ledger.probe_bytes += share.resident.bytes();
  }
  for (const auto& [owner, row] : rows) ledger.rows.push_back({owner, row.kinds});
  std::stable_sort(ledger.rows.begin(), ledger.rows.end(),
                   [](const LedgerRow& a, const LedgerRow& b) { return a.total().bytes() > b.total().bytes(); });
  ledger.devices = device_memory(mappings, device_descriptors(pid));
  examine_heap(ledger, mappings);
  note_gaps(ledger, status);
  return ledger;
}

}  // namespace thimble::heap
