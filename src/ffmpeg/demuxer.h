// The packets of a file's or a camera's first video stream. Every wait for a camera has a deadline.
#pragma once

#include <chrono>

#include "base/check.h"
#include "base/pages.h"
#include "ffmpeg/account.h"
#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// It does without avformat_find_stream_info(), which would hold back a camera's first seconds, and decode them twice.
class Demuxer {
 public:
  // Once `account` has refused a block, reading gives up. FFmpeg would drop what it had gathered, and begin again.
  Demuxer(const video::DecoderSettings& settings, const Account& account);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;
  ~Demuxer();

  // False at the end, or when the account has refused a block.
  bool read(AVPacket& packet);
  // From now on a still picture's one packet is a view of its file, which takes only the pages that are looked at.
  void read_headers_only() { reads_headers_only_ = true; }

  // Of the packets so far, and those that the file's index lists.
  video::Extent extent() const;
  // Or has had: FFmpeg closes it at the end of the file.
  bool has_parser() const { return has_parsed_ || (stream_ != nullptr && av_stream_get_parser(stream_) != nullptr); }

  // Some formats declare no streams before their first packet.
  bool has_stream() const { return stream_ != nullptr; }
  const AVStream& stream() const {
    THIMBLE_CHECK(stream_ != nullptr);
    return *stream_;
  }

  // As in video::Frame. The container's word counts before the codec's.
  double stated_rate(AVRational codec_rate) const;
  std::int64_t stated_length(double rate) const;

  bool is_still() const;
  bool may_jump_in_time() const { return (input_->iformat->flags & AVFMT_TS_DISCONT) != 0; }

  // Throws if the file's index lists frames beyond its end.
  void require_whole() const;

 private:
  // FFmpeg polls this while it waits for the network.
  static int should_give_up(void* self);

  void open_file();
  void open_camera();
  int try_camera(const char* transport);
  bool read_still(AVPacket& packet);
  void note_packet(std::size_t bytes);
  void set_deadline_in(double seconds);
  bool is_stopped() const { return (settings_.stop != nullptr && *settings_.stop) || account_.refused_bytes() > 0; }

  const video::DecoderSettings& settings_;
  const Account& account_;
  std::chrono::steady_clock::time_point deadline_;
  bool is_closing_ = false;
  bool reads_headers_only_ = false;
  video::Extent extent_;
  bool has_parsed_ = false;
  Pages still_view_;
  Owned<AVIOContext> file_;
  AVFormatContext* input_ = nullptr;
  AVStream* stream_ = nullptr;
};

}  // namespace thimble::ffmpeg
