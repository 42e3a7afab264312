// Chooses and opens a stream's decoder: on a device if one is wanted and answers, and otherwise in software.
#pragma once

#include "ffmpeg/frame_pool.h"

namespace thimble::ffmpeg {

// `hardware` is as in DecoderSettings.
Owned<AVCodecContext> open_codec(const AVStream& stream, std::string_view hardware, FramePool& pool);

}  // namespace thimble::ffmpeg
