// Replays an ltrace log into the same record that the live routes keep. Memory use follows the live blocks, not the
// log.
#pragma once

#include <cstdint>
#include <string>

#include "heap/profile/profile.h"

namespace thimble::heap {

// It logs where the functions start, and so whoever calls them and however that caller was linked.
inline constexpr char kLtraceRecipe[] =
    "ltrace -f -L -x 'malloc@libc.so*+calloc@libc.so*+realloc@libc.so*+free@libc.so*' -o heap.log COMMAND";

// Reads `descriptor` to its end. Throws if the log holds no call to an allocation function. `name` is for the report.
Profile import_ltrace(int descriptor, const std::string& name, std::uint64_t overhead_bytes);

}  // namespace thimble::heap
