// Wording that the text and HTML reports share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "heap/profile/profile.h"
#include "heap/report/call_sites.h"
#include "report/table.h"

namespace thimble::heap {

// "35 µs", "4.2 ms", "1.50 s".
std::string format_duration(std::uint64_t nanoseconds);

// "+2.0 KiB" or "-1,024".
std::string format_change(std::int64_t change, bool as_size);

// What there is to say beyond the three main totals, a line each.
std::vector<std::string> further_facts(const Profile& profile);

// Highest peak first, of the heap and mappings together.
std::vector<const Process*> largest_processes(const Profile& profile, std::size_t most);
report::Table process_table(const Profile& profile, std::size_t most);

// The highest figure of each of `columns` stretches of the process's time, as bars. `peak_bytes` is a full one.
std::string timeline_bars(const Process& process, const Timeline& timeline, std::uint64_t peak_bytes,
                          std::size_t columns);
std::uint64_t duration_of(const Process& process);

// A list of call sites, in the order of `order`.
struct SiteList {
  std::string heading;
  Measure order;
  Measure bytes;
  Measure count;
  const char* noun;  // Of what `count` counts. Null for mappings, which show what is resident instead.

  std::string bytes_text(const Usage& usage) const;
  std::string count_text(const Usage& usage) const;
};

// Those that a report has. Some may be empty.
std::vector<SiteList> site_lists(const Profile& profile);

// The heading for blocks that were allocated and not freed.
const char* live_heading(const Profile& profile);

}  // namespace thimble::heap
