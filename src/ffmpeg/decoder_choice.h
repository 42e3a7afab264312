// Which of FFmpeg's decoders a stream is offered to, and in what order.
//
// Decoders that the user names are the only ones tried. A kind of hardware is a wish, with software behind it.
#pragma once

#include <vector>

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

using Decoders = std::vector<const AVCodec*>;

// Whether it hands whole packets to a driver, as h264_nvmpi does. FFmpeg's own decoders do not, even with a device.
inline bool wraps_driver(const AVCodec& decoder) {
  return (decoder.capabilities & (AV_CODEC_CAP_HARDWARE | AV_CODEC_CAP_HYBRID)) != 0;
}

// FFmpeg's first choice. Fails as unsupported if it has none.
const AVCodec& usual_decoder(AVCodecID codec);

// Never empty. Fails as unsupported if this FFmpeg lacks a decoder that is named, or if none of them is for `codec`.
Decoders decoders_to_try(AVCodecID codec, const video::DecoderSettings& settings);

// Why `decoder` must not be given a stream of such pixels. Empty if it may.
std::string objection_to(const AVCodec& decoder, int pixel_format);

}  // namespace thimble::ffmpeg
