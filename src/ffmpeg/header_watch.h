// Reads the headers of H.264 or HEVC ahead of a decoder that wraps a driver.
//
// Such a decoder counts on its caller for what FFmpeg's own would read from the stream. A Jetson's must be opened with
// the size of its frames, copies each into a buffer of that size even after the stream has changed, and passes on the
// colour tags that it was opened with. So a parser sees each packet first, and a new header means a new decoder.
#pragma once

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

class HeaderWatch {
 public:
  static bool reads(AVCodecID codec) { return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC; }

  // It borrows the stream.
  explicit HeaderWatch(const AVStream& stream);

  // Whether `packet` is the first that a decoder can start from, or has another size or format than the one before.
  bool changes_with(const AVPacket& packet);
  bool is_known() const { return described_->width > 0; }

  // Adds the colours, the shape of the pixels and the rate, which no parser tells, by decoding `packet` in software.
  void read_tags(const AVPacket& packet);

  // For a context that is yet to be opened. The header must be known.
  void describe_to(AVCodecContext& codec) const;

 private:
  const AVStream& stream_;
  const std::unique_ptr<AVCodecParserContext, decltype(&av_parser_close)> parser_;
  const Owned<AVCodecContext> parsed_;  // The parser's own.
  const Owned<AVCodecContext> described_;
};

}  // namespace thimble::ffmpeg
