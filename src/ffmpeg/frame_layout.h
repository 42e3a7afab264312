// From FFmpeg's description of a frame to ours: where the samples lie, their colours, and which way is up.
#pragma once

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// False for palettes, single bits, big-endian words and the like, which have to be converted first.
bool is_readable(int pixel_format);

// The format of the samples, wherever they are.
AVPixelFormat layout_of(const AVFrame& frame);

// `frame` has a readable layout, and is on the host or on a CUDA device. `receipt` is let go after its buffers.
video::FramePtr describe(Owned<AVFrame> frame, const AVStream& stream, std::shared_ptr<void> receipt);

}  // namespace thimble::ffmpeg
