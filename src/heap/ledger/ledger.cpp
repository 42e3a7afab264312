#include "heap/ledger/ledger.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/byte_size.h"
#include "base/error.h"
#include "heap/ledger/anonymous_pages.h"
#include "heap/proc/proc_files.h"
#include "heap/profile/profile.h"

namespace thimble::heap {
namespace {

std::uint64_t bytes_of(std::string_view fields, std::string_view name) { return number_field_of(fields, name) * kKiB; }

Resident resident_of(const Mapping& mapping) {
  const std::uint64_t all = bytes_of(mapping.fields, "Rss");
  const std::uint64_t own = bytes_of(mapping.fields, "Private_Clean") + bytes_of(mapping.fields, "Private_Dirty");
  return {std::min(own, all), all - std::min(own, all)};
}

// A page of a private mapping is dirtied once the process has its own copy, which the kernel counts as anonymous. Its
// "dirty" would also take in a freshly built library that is not yet on the disk.
std::vector<Share> divide_file(const Mapping& mapping, Resident all) {
  const std::uint64_t private_dirty = std::min(bytes_of(mapping.fields, "Private_Dirty"), all.private_bytes);
  const std::uint64_t shared_dirty = std::min(bytes_of(mapping.fields, "Shared_Dirty"), all.shared_bytes);
  Resident dirtied = {private_dirty, shared_dirty};
  if (!mapping.permissions.ends_with('s')) {
    const std::uint64_t copied = std::min(bytes_of(mapping.fields, "Anonymous"), all.bytes());
    dirtied.shared_bytes = std::min(copied - std::min(copied, private_dirty), all.shared_bytes);
    dirtied.private_bytes = copied - dirtied.shared_bytes;
  }
  return {{mapping.name, PageKind::kDirtyFile, dirtied},
          {mapping.name,
           PageKind::kCleanFile,
           {all.private_bytes - dirtied.private_bytes, all.shared_bytes - dirtied.shared_bytes}}};
}

// Anonymous to the program, although the kernel gives it a file.
bool is_shared_anonymous(const std::string& name) {
  return name == "/dev/zero (deleted)" || name.starts_with("/SYSV") || name.starts_with("[anon_shmem:");
}

std::vector<Share> divide_named(const Mapping& mapping, Resident resident) {
  const std::string& name = mapping.name;
  if (name == "[heap]" || name.starts_with("[anon: glibc: malloc")) return {{name, PageKind::kHeap, resident}};
  if (name.starts_with("[stack") || name.starts_with("[anon: glibc: pthread")) {
    return {{name == "[stack]" ? name : "[thread stacks]", PageKind::kStack, resident}};
  }
  if (is_shared_anonymous(name)) return {{"[shared anonymous]", PageKind::kAnonymous, resident}};
  if (name.starts_with("[anon:")) return {{name, PageKind::kAnonymous, resident}};
  return divide_file(mapping, resident);
}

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

void note_gaps(Ledger& ledger, const std::string& status, const AnonymousPages& anonymous) {
  if (ledger.unattributed_bytes != 0)
    ledger.not_seen.emplace_back("What changed as it was read: the unattributed row.");
  if (!anonymous.sees_contents()) {
    ledger.not_seen.emplace_back(
        "Large heap blocks are under other anonymous memory: no permission to trace the process.");
  }
  if (const std::uint64_t huge = bytes_of(status, "HugetlbPages")) {
    ledger.not_seen.push_back(
        format("{} of hugetlbfs pages, which the kernel leaves out of RSS.", format_byte_size(huge)));
  }
  ledger.not_seen.emplace_back(
      "Heap is glibc's, free space included; another allocator's is under other anonymous memory.");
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
  const AnonymousPages anonymous(pid, mappings);
  std::map<std::string, LedgerRow> rows;
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    const Mapping& mapping = mappings[i];
    const Resident resident = resident_of(mapping);
    if (resident.bytes() == 0) continue;
    ledger.pss_bytes += bytes_of(mapping.fields, "Pss");
    for (const Share& share : mapping.name.empty() ? anonymous.divide(i, resident) : divide_named(mapping, resident)) {
      if (share.resident.bytes() > 0) rows[share.owner][share.kind] += share.resident;
    }
  }
  for (const auto& [owner, row] : rows) ledger.rows.push_back({owner, row.kinds});
  std::stable_sort(ledger.rows.begin(), ledger.rows.end(),
                   [](const LedgerRow& a, const LedgerRow& b) { return a.total().bytes() > b.total().bytes(); });
  note_gaps(ledger, status, anonymous);
  return ledger;
}

}  // namespace thimble::heap
