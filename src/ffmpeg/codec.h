// Chooses and opens a stream's decoder: on a device if one is wanted and answers, and otherwise in software.
#pragma once

#include "ffmpeg/frame_pool.h"

namespace thimble::ffmpeg {

Owned<AVCodecContext> open_codec(const AVStream& stream, const video::DecoderSettings& settings, FramePool& pool);

}  // namespace thimble::ffmpeg
