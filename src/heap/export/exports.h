// A profile in other tools' formats. Both are bytes, not text.
#pragma once

#include <string>

#include "heap/profile/profile.h"

namespace thimble::heap {

// A gzipped profile.proto, as pprof, Speedscope and Pyroscope read it.
std::string pprof_export(const Profile& profile);

// A Perfetto trace: each process's timelines as counters, and its stacks as heap profiles.
std::string perfetto_export(const Profile& profile);

}  // namespace thimble::heap
