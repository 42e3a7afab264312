// A process's peak resident set by owner, as people read it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "heap/profile/profile.h"
#include "heap/report/blame.h"
#include "report/table.h"

namespace thimble::heap {

struct ResidentRow {
  std::string owner;   // "heap", "code", a mapping's own name, or "mapped by" a function.
  std::string detail;  // Its largest files, or the line that mapped it.
  std::uint64_t bytes = 0;
};

// The one with the highest peak among those whose owners are known, or null.
const Process* resident_process(const Profile& profile);

// Largest first. They add up to the process's peak: what the owners lack of it is the last row.
std::vector<ResidentRow> resident_rows(const Blame& blame, const Process& process);
report::Table resident_table(const Blame& blame, const Process& process, std::size_t most_rows);

std::uint64_t probe_bytes(const Process& process);

}  // namespace thimble::heap
