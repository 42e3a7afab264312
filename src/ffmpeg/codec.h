// Opens a stream's decoder: on a device if one is wanted and answers, and otherwise in software.
#pragma once

#include "ffmpeg/decoder_choice.h"
#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// Not yet opened.
Owned<AVCodecContext> new_context(const AVCodec& decoder, const AVStream& stream);

// The first of `decoders` that opens. `prepare` sees each context before it is opened.
Owned<AVCodecContext> open_codec(const Decoders& decoders, const AVStream& stream,
                                 const video::DecoderSettings& settings, FunctionRef<void(AVCodecContext&)> prepare);

// Lets the codec's parser read a packet's header into the context, for a decoder that would tell only with a frame.
void parse_header(AVCodecContext& codec, const AVPacket& packet);

}  // namespace thimble::ffmpeg
