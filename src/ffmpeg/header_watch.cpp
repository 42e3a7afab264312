#include "ffmpeg/header_watch.h"

#include "base/check.h"
#include "ffmpeg/codec.h"

namespace thimble::ffmpeg {
namespace {

void copy_tags(const AVCodecContext& from, AVCodecContext& to) {
  to.colorspace = from.colorspace;
  to.color_range = from.color_range;
  to.color_primaries = from.color_primaries;
  to.color_trc = from.color_trc;
  to.sample_aspect_ratio = from.sample_aspect_ratio;
  to.framerate = from.framerate;
}

}  // namespace

HeaderWatch::HeaderWatch(const AVStream& stream)
    : stream_(stream),
      parser_(allocated(av_parser_init(stream.codecpar->codec_id)), av_parser_close),
      parsed_(new_context(usual_decoder(stream.codecpar->codec_id), stream)),
      described_(allocated(avcodec_alloc_context3(nullptr))) {
  THIMBLE_CHECK(reads(stream.codecpar->codec_id));
  parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
}

bool HeaderWatch::changes_with(const AVPacket& packet) {
  if (packet.size == 0) return false;
  std::uint8_t* frame = nullptr;
  int frame_bytes = 0;
  av_parser_parse2(parser_.get(), parsed_.get(), &frame, &frame_bytes, packet.data, packet.size, packet.pts, packet.dts,
                   -1);
  const bool can_start = is_known() || parser_->key_frame == 1 || (packet.flags & AV_PKT_FLAG_KEY) != 0;
  if (!can_start || parser_->width <= 0 || parser_->height <= 0) return false;
  const auto pixel_format = static_cast<AVPixelFormat>(parser_->format);
  if (parser_->width == described_->width && parser_->height == described_->height &&
      pixel_format == described_->pix_fmt)
    return false;
  described_->width = parser_->width;
  described_->height = parser_->height;
  described_->pix_fmt = pixel_format;
  return true;
}

void HeaderWatch::read_tags(const AVPacket& packet) {
  const Owned<AVCodecContext> software = new_context(usual_decoder(stream_.codecpar->codec_id), stream_);
  software->skip_loop_filter = AVDISCARD_ALL;
  check(avcodec_open2(software.get(), software->codec, nullptr), "read the video's header");
  // A damaged frame may still have told its tags, and the decoder that gets it next will complain.
  avcodec_send_packet(software.get(), &packet);
  copy_tags(*software, *described_);
}

void HeaderWatch::describe_to(AVCodecContext& codec) const {
  THIMBLE_CHECK(is_known());
  codec.width = codec.coded_width = described_->width;
  codec.height = codec.coded_height = described_->height;
  codec.pix_fmt = described_->pix_fmt;
  copy_tags(*described_, codec);
}

}  // namespace thimble::ffmpeg
