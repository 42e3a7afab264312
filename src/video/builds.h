// There can be two plug-ins, made of the same sources: one loads the system's FFmpeg, and one has a lean FFmpeg linked
// in. The lean one comes first where it is installed, and THIMBLE_FFMPEG can name either alone. Nothing here loads one.
#pragma once

#include "base/plugin.h"

namespace thimble::video {

inline constexpr PluginFile kLeanPlugin{
    .name = "thimble-ffmpeg-lean.so",
    .entry = "thimble_plugin",
    .subject = "the lean FFmpeg",
    .advice = "THIMBLE_FFMPEG asks for it: install thimble-video-lean, or build with -DTHIMBLE_LEAN_FFMPEG"};
inline constexpr PluginFile kSystemPlugin{
    .name = "thimble-ffmpeg.so",
    .entry = "thimble_plugin",
    .subject = "FFmpeg",
    .advice = "video needs it: install thimble-video, or build where FFmpeg's headers are installed"};

// They throw if THIMBLE_FFMPEG has no known value.
bool starts_with_lean_plugin();
bool may_fall_back_on_system_plugin();

}  // namespace thimble::video
