// The packets of a source's first video stream. Every wait for a camera has a deadline, and so has the survey of a
// live pipe.
#pragma once

#include <memory>
#include <optional>

#include "base/check.h"
#include "base/pages.h"
#include "ffmpeg/capture.h"
#include "ffmpeg/pipe_input.h"
#include "ffmpeg/tls_relay.h"

namespace thimble::ffmpeg {

// It does without avformat_find_stream_info(), which would hold back a camera's first seconds, and decode them twice.
class Demuxer {
 public:
  // In a survey, a still picture's one packet is a view of its file, which takes only the pages that are looked at.
  Demuxer(const video::DecoderSettings& settings, Account& account, bool is_survey);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;
  ~Demuxer();

  // False at the end, or when the account has refused a block.
  bool read(AVPacket& packet);

  // Of the packets so far, and those that the file's index lists.
  video::Extent extent() const;
  // Or has had: FFmpeg closes it at the end of the file. Finding JPEGs in HTTP takes as much memory as one.
  bool has_parser() const {
    return has_parsed_ || settings_.kind == media::CameraKind::http ||
           (stream_ != nullptr && av_stream_get_parser(stream_) != nullptr);
  }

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
  bool may_jump_in_time() const { return !capture_ && (input_->iformat->flags & AVFMT_TS_DISCONT) != 0; }

  // Throws if the file's index lists frames beyond its end.
  void require_whole() const;

 private:
  void open_file();
  void open_pipe();
  int open_container(AVIOContext& bytes, const char* formats, const AVInputFormat* known, Options& options);
  void open_rtsp();
  void open_relayed_rtsp(Account& account);
  int try_rtsp(const std::string& address, const char* transport);
  void adopt(std::unique_ptr<Capture> capture);
  int read_any(AVPacket& packet);
  bool read_still(AVPacket& packet);
  std::int64_t indexed_bytes() const;
  bool is_cut_short() const;
  void note_packet(std::size_t bytes);

  const video::DecoderSettings& settings_;
  Patience patience_;
  const bool reads_headers_only_;
  video::Extent extent_;
  bool has_parsed_ = false;
  Pages still_view_;
  Owned<AVIOContext> file_;
  std::optional<PipeInput> pipe_;
  std::optional<TlsRelay> relay_;
  std::unique_ptr<Capture> capture_;
  AVFormatContext* input_ = nullptr;  // For a capture, it only holds the stream.
  AVStream* stream_ = nullptr;
};

}  // namespace thimble::ffmpeg
