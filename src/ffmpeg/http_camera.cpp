// JPEGs over HTTP. An MJPEG stream is one answer that holds many, and a snapshot address gives one for each request.
extern "C" {
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
}

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "ffmpeg/capture.h"
#include "ffmpeg/connection.h"
#include "ffmpeg/jpeg_splitter.h"

namespace thimble::ffmpeg {
namespace {

constexpr int kPieceBytes = 32 * kKiB;
constexpr int kMostFrameBytes = 64 * kMiB;

std::string content_type(AVIOContext& answer) {
  std::uint8_t* value = nullptr;
  av_opt_get(&answer, "mime_type", AV_OPT_SEARCH_CHILDREN, &value);
  std::string type = value != nullptr ? reinterpret_cast<const char*>(value) : "";
  av_free(value);
  // It is printed, and comes from the network.
  const auto is_plain = [](char c) {
    return av_isdigit(c) || (av_tolower(c) >= 'a' && av_tolower(c) <= 'z') || std::strchr("/+-.", c) != nullptr;
  };
  type.erase(std::ranges::find_if_not(type, is_plain), type.end());
  std::ranges::transform(type, type.begin(), av_tolower);
  return type;
}

class HttpCamera final : public Capture {
 public:
  HttpCamera(const video::DecoderSettings& settings, Patience& patience)
      : settings_(settings), patience_(patience), held_(allocated(av_packet_alloc())) {
    request();
  }

  void describe(AVCodecParameters& stream) const override { stream.codec_id = AV_CODEC_ID_MJPEG; }

  int read(AVPacket& packet) override {
    const JpegSplitter::Found found = splitter_.find({held_->data, static_cast<std::size_t>(held_->size)});
    if (found.end > 0) return take(found, packet);
    drop(found.begin);
    if (held_->size > kMostFrameBytes)
      fail("a frame is longer than the limit of {}", format_byte_size(kMostFrameBytes));
    const int before = held_->size;
    if (const int code = av_grow_packet(held_.get(), kPieceBytes); code < 0) return code;
    const int code = avio_read_partial(answer_.get(), held_->data + before, kPieceBytes);
    av_shrink_packet(held_.get(), before + std::max(code, 0));
    // FFmpeg takes the end of an answer that states no length for an error. Whether its JPEG is whole says more.
    const bool has_ended = (code == AVERROR_EOF || code == AVERROR(EIO)) && !patience_.is_over();
    if (code < 0 && !has_ended) return code;
    if (has_ended && is_stream_) return AVERROR_EOF;
    if (has_ended) request_again();
    return AVERROR(EAGAIN);
  }

 private:
  void request() {
    Options options;
    options.set("seekable", "0");
    options.set("icy", "0");
    requested_at_ = Patience::Clock::now();
    patience_.renew();
    const AVIOInterruptCB interruption = patience_.callback();
    int code = 0;
    if (settings_.address.starts_with("https:")) {
      code = open_verified(answer_, settings_.address, AVIO_FLAG_READ, interruption, settings_.ca_file, options);
    } else {
      AVIOContext* opened = nullptr;
      code = avio_open2(&opened, settings_.address.c_str(), AVIO_FLAG_READ, &interruption, options.get());
      answer_.reset(opened);
    }
    require_connected(code, settings_, patience_);
    const std::string type = content_type(*answer_);
    is_stream_ = type.starts_with("multipart/");
    // Another format can hold a JPEG, as its thumbnail or by chance.
    if (!is_stream_ && !type.empty() && type.find("jpeg") == std::string::npos &&
        type.find("jpg") == std::string::npos && type != "application/octet-stream")
      fail("this address gives {}; over HTTP, only MJPEG and JPEG snapshots are read", type);
    has_given_frame_ = false;
  }

  void request_again() {
    if (!has_given_frame_) fail("the camera's answer holds no whole JPEG");
    answer_.reset();
    drop(held_->size);
    splitter_ = {};
    const std::chrono::duration<double> interval(settings_.poll_seconds);
    patience_.sleep_until(requested_at_ + std::chrono::duration_cast<Patience::Clock::duration>(interval));
    if (!patience_.is_stopped()) request();
  }

  int take(JpegSplitter::Found found, AVPacket& packet) {
    if (const int code = av_new_packet(&packet, static_cast<int>(found.end - found.begin)); code < 0) return code;
    std::memcpy(packet.data, held_->data + found.begin, packet.size);
    packet.flags |= AV_PKT_FLAG_KEY;
    drop(found.end);
    has_given_frame_ = true;
    return 0;
  }

  void drop(std::size_t bytes) {
    if (bytes == 0) return;
    std::memmove(held_->data, held_->data + bytes, held_->size - bytes);
    av_shrink_packet(held_.get(), held_->size - static_cast<int>(bytes));
  }

  const video::DecoderSettings& settings_;
  Patience& patience_;
  Owned<AVIOContext> answer_;
  const Owned<AVPacket> held_;  // What has come, and has not been given out.
  JpegSplitter splitter_;
  Patience::Clock::time_point requested_at_;
  bool is_stream_ = false;
  bool has_given_frame_ = false;
};

}  // namespace

std::unique_ptr<Capture> open_http_camera(const video::DecoderSettings& settings, Patience& patience) {
  return std::make_unique<HttpCamera>(settings, patience);
}

}  // namespace thimble::ffmpeg
