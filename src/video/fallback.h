// The lean plug-in with the system's behind it; builds.h has the two. The lean one writes all videos. A source that it
// finds `unsupported` before its first frame is opened again by the system's, which is loaded only then.
//
// Under a budget for the whole process, that second loading is the hard part, since it takes more than a camera does.
// A survey finds such sources beforehand, so it is done before the process is measured, if the survey has room for it.
// A source that only shows its need later, such as a camera that did not answer, pays for it from its allowance.
#pragma once

#include <cstddef>

#include "video/plugin.h"

namespace thimble::video {

// The most that loading a distribution's FFmpeg and running one source's part of it add to the resident set.
inline constexpr std::size_t kSystemLoadingBytes = 40 * kMiB;

// Each is loaded by the first call, which throws if it or FFmpeg is missing.
const Plugin& system_plugin();
const Plugin& both_plugins();

// From now on, no decoder loads the system's for free. A survey that needs it gives Outcome::awaits_system_ffmpeg.
void charge_for_system_plugin();

}  // namespace thimble::video
