// The packets of a file's or a camera's first video stream. Every wait for a camera has a deadline.
#pragma once

#include <chrono>

#include "base/check.h"
#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// It does without avformat_find_stream_info(), which would hold back a camera's first seconds and decode them in
// memory that nobody counts.
class Demuxer {
 public:
  explicit Demuxer(const video::DecoderSettings& settings);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;
  ~Demuxer();

  // False at the end.
  bool read(AVPacket& packet);

  // Only after a packet has been read, because some formats declare no streams beforehand.
  const AVStream& stream() const {
    THIMBLE_CHECK(stream_ != nullptr);
    return *stream_;
  }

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
  void set_deadline_in(double seconds);
  bool is_stopped() const { return settings_.stop != nullptr && *settings_.stop; }

  const video::DecoderSettings& settings_;
  std::chrono::steady_clock::time_point deadline_;
  bool is_closing_ = false;
  Owned<AVIOContext> file_;
  AVFormatContext* input_ = nullptr;
  AVStream* stream_ = nullptr;
};

}  // namespace thimble::ffmpeg
