// The saved form of a profile, described in docs/heap-record.md. Keys are added over time, and never removed or
// changed.
#pragma once

#include <string>
#include <string_view>

#include "heap/profile/module_symbols.h"
#include "heap/profile/profile.h"

namespace thimble::heap {

std::string profile_to_json(const Profile& profile);

// `name` is for messages.
Profile profile_from_json(std::string_view json, const std::string& name);

// From a JSON file, a heap record, or a folder of heap records. A JSON file's places are named again if `search` has
// any folder.
Profile load_profile(const std::string& path, const SymbolSearch& search = {});

}  // namespace thimble::heap
