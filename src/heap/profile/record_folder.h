// Reads what the probe left in a folder: a record for each process, and notes of the programs that they started.
#pragma once

#include <string>
#include <vector>

#include "heap/profile/profile.h"

namespace thimble::heap {

std::vector<std::string> names_in_folder(const std::string& folder);

// The profile has no process if nothing was measured; `not_seen` then says why, as far as it is known.
Profile read_record_folder(const std::string& folder);

Profile read_record_file(const std::string& path);

// Why the probe is not loaded into `program`, such as "it is linked statically".
std::string why_unmeasured(const std::string& program);

}  // namespace thimble::heap
