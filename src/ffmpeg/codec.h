// Chooses and opens a stream's decoder: on a device if one is wanted and answers, and otherwise in software.
#pragma once

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// `prepare` sees each context before it is opened.
Owned<AVCodecContext> open_codec(const AVStream& stream, const video::DecoderSettings& settings,
                                 FunctionRef<void(AVCodecContext&)> prepare);

// Lets the codec's parser read a packet's header into the context, for a decoder that would tell only with a frame.
void parse_header(AVCodecContext& codec, const AVPacket& packet);

}  // namespace thimble::ffmpeg
