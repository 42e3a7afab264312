// Looks at the headers of a job's videos and cameras before any is decoded, so that the budget that a refusal names
// does for all of them, and each camera has its part set aside before another can take it.
#pragma once

#include <cstddef>
#include <vector>

#include "base/function_ref.h"
#include "video/fallback.h"

namespace thimble::streams {

// With less, a source that awaits the system's FFmpeg stays over budget.
inline constexpr std::size_t kRoomToLoadSystemBytes = video::kSystemLoadingBytes + 2 * kMiB;

// An outcome for each source: `done` with its Need, or what is wrong with it. Files are read one at a time, and
// cameras are asked together, so a silent one takes the timeout only once. All that stays within `room_bytes`.
std::vector<video::Outcome> survey(std::size_t count, FunctionRef<video::DecoderSettings(std::size_t)> source_at,
                                   std::size_t room_bytes);

}  // namespace thimble::streams
