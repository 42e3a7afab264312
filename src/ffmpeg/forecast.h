// What a stream will need, from its headers. The Account is the bound; this only lets a stream that cannot fit be
// refused before it starts, and a budget be named that works.
//
// A decoder's memory is its frames, tables that grow with a frame's size, and copies of the packet that it is reading.
// The headers give the number and shape of the frames. The tables' sizes were counted for each codec.
#pragma once

#include <optional>

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// What a codec's context says once it has read a frame's header.
struct Shape {
  AVCodecID codec = AV_CODEC_ID_NONE;
  vision::Size size;
  int pixel_format = AV_PIX_FMT_NONE;
  double beside_frames = 0;       // Bytes for each pixel of each frame, such as motion vectors.
  int references = 0;             // The frames that the codec holds besides the one that it is making.
  bool is_lent = false;           // The caller gets the very buffers that the codec had from get_buffer2(), not copies.
  std::size_t surplus_bytes = 0;  // What its decoder takes beyond the usual one for its codec.

  bool operator==(const Shape&) const = default;
};

// What the demuxer has shown so far.
struct Reading {
  std::size_t held_bytes = 0;  // With the file's index and attachments.
  bool has_parser = false;     // Packets are gathered in a buffer, and then copied out of it.
  bool is_still = false;
  video::Extent extent;
};

// Whether the codec asks get_buffer2() for its frames. Others allocate their own.
inline bool asks_for_buffers(const AVCodecContext& codec) {
  return (codec.codec->capabilities & AV_CODEC_CAP_DR1) != 0;
}

// `last` is the shape before it.
Shape shape_of(const AVCodecContext& codec, const std::optional<Shape>& last);

// The shape that a packet of HEVC announces, or failing that for the first packet, the stream's configuration. It has
// to be admitted before the codec sees the packet: FFmpeg 5.1 crashes if it is refused one of the last tables of a
// size.
std::optional<Shape> announced_shape(const AVCodecContext& codec, const AVPacket& packet, bool is_first);

// What a codec allocates before it asks for its first frame, as far as the container tells. It is not opened with less,
// because FFmpeg 5.1 can crash over half of a codec's state, as it does for VP9.
std::size_t starting_bytes(const AVCodecParameters& stream);

// `kept_frames` are those that the caller holds while the decoder goes on.
video::Need forecast(const Shape& shape, const Reading& reading, int kept_frames);

std::size_t encoding_bytes(vision::Size size);

}  // namespace thimble::ffmpeg
