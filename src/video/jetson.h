// Up to Orin, a Jetson's video engine is reached through NVIDIA's own V4L2 library, and not through the NVDECODE
// interface that FFmpeg's cuda device needs. Only patched builds of FFmpeg have decoders for it.
#pragma once

#include <unistd.h>

#include <array>
#include <string_view>

namespace thimble::video {

// How those decoders' names end, as in h264_nvmpi: jetson-ffmpeg's, and those of NVIDIA's package.
inline constexpr std::array<std::string_view, 2> kJetsonDecoderEndings{"_nvmpi", "_nvv4l2dec"};

// NVIDIA's decoders open without the engine and then give no frames, so opening one proves nothing.
inline bool has_jetson_video_engine() {
  return access("/dev/nvhost-nvdec", R_OK | W_OK) == 0 || access("/dev/v4l2-nvdec", R_OK | W_OK) == 0;
}

}  // namespace thimble::video
