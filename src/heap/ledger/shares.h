// Divides a resident set among its owners, for the ledger and for the watcher of `mem run`.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "heap/core/range_set.h"
#include "heap/ledger/ledger.h"
#include "heap/proc/proc_files.h"
#include "heap/profile/profile.h"

namespace thimble::heap {

inline constexpr char kProbeOwner[] = "[thimble's probe]";

struct Share {
  std::string owner;  // As LedgerRow::owner.
  PageKind kind;
  OwnerKind owner_kind;
  Resident resident;
  const MappedRange* claim = nullptr;
};

// They add up to the Rss of `mappings`, which are from smaps. `claims` are sorted, and are what the probe saw the
// program map: each gets the pages in it, although the kernel merges them with their neighbours.
std::vector<Share> resident_shares(pid_t pid, const std::vector<Mapping>& mappings,
                                   std::span<const MappedRange> claims);

// A field of smaps or status, which count in KiB.
std::uint64_t bytes_of(std::string_view fields, std::string_view name);

// Takes as much of `wanted` out of `rest` as it has. The process may have moved on since `rest` was read.
Resident take(Resident& rest, Resident wanted);

}  // namespace thimble::heap
