// Reads what the probe left in a folder: a record for each process, and notes of the programs that they started.
#pragma once

#include <string>
#include <vector>

#include "heap/profile/growth.h"
#include "heap/profile/profile.h"
#include "heap/profile/symbolizer.h"

namespace thimble::heap {

std::vector<std::string> names_in_folder(const std::string& folder);

// The profile has no process if nothing was measured; `not_seen` then says why, as far as it is known.
Profile read_record_folder(const std::string& folder, SymbolFiles& files);

Profile read_record_file(const std::string& path, SymbolFiles& files);

// What the folder's processes hold now.
Moment read_moment(const std::string& folder);

// The last sentence of what a live route does not see.
std::string usual_gap(const Profile& profile);

// Why the probe is not loaded into `program`, such as "it is linked statically".
std::string why_unmeasured(const std::string& program);

}  // namespace thimble::heap
