// From FFmpeg's description of a frame to ours: where the samples lie, their colours, and which way is up.
#pragma once

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// False for palettes, single bits, big-endian words and the like, which have to be converted first.
bool is_readable(int pixel_format);

// `frame` is readable.
video::FramePtr describe(Owned<AVFrame> frame, const AVStream& stream);

}  // namespace thimble::ffmpeg
