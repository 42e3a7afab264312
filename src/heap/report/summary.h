// Wording that the text and HTML reports share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "heap/profile/profile.h"
#include "report/table.h"

namespace thimble::heap {

// "35 µs", "4.2 ms", "1.50 s".
std::string format_duration(std::uint64_t nanoseconds);

// What there is to say beyond the three main totals, a line each.
std::vector<std::string> further_facts(const Profile& profile);

// Highest peak first.
std::vector<const Process*> largest_processes(const Profile& profile, std::size_t most);
report::Table process_table(const Profile& profile, std::size_t most);

// The heading for blocks that were allocated and not freed.
const char* live_heading(const Profile& profile);

}  // namespace thimble::heap
