// Packets in, frames out.
//
// Each call of next() asks the codec for a frame, and feeds it packets from the demuxer until it has one. At the end of
// the input, a null packet makes the codec give up the frames that it holds back for reordering. Nothing is opened
// before the first call, so every failure comes back as an Outcome.
//
// Damage is handled in two ways. A file gives every frame that can be patched up. A camera instead skips packets until
// its next key frame, because the frames up to then are predicted from the damaged one, and would be smeared. It starts
// in that state too, since it joins its stream at any point.
#include "ffmpeg/decoder.h"

extern "C" {
#include <libavutil/hwcontext.h>
#include <libswscale/swscale.h>
}

#include <algorithm>
#include <optional>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/system_limits.h"
#include "ffmpeg/codec.h"
#include "ffmpeg/demuxer.h"
#include "ffmpeg/frame_layout.h"

namespace thimble::ffmpeg {
namespace {

// What a stream holds whatever its size: the codec's state, read buffers, and a thread's stack.
constexpr std::size_t kStreamBytes = 2 * kMiB;
// The wait for a key frame has to end, because some cameras refresh the picture bit by bit and never send one.
constexpr int kMostPacketsToSkip = 300;
// After so many damaged key frames in a row, the link is unlikely to deliver a sound one, and frames pass as they are.
constexpr int kMostDamagedKeyFrames = 3;
// The time between frames until the stream tells its own.
constexpr double kUsualFrameSeconds = 0.04;
// In formats that can be spliced, a longer step between timestamps is a splice, not a pause.
constexpr double kLeastJumpSeconds = 10;

class StreamDecoder final : public video::Decoder {
 public:
  explicit StreamDecoder(const video::DecoderSettings& settings)
      : settings_(settings),
        pool_(std::make_shared<FramePool>(*settings.allowance, settings.is_live)),
        packet_(allocated(av_packet_alloc())) {}

  ~StreamDecoder() override {
    codec_.reset();
    pool_->close();
  }

  video::Outcome next(video::FramePtr& frame) noexcept override {
    video::Outcome outcome = guarded([&] {
      if (!demuxer_) open();
      const std::int64_t errors = errors_logged_by_this_thread();
      Owned<AVFrame> decoded = decode();
      met_damage_ |= errors_logged_by_this_thread() != errors;
      if (!decoded) end();
      const double seconds = advance_clock(decoded->best_effort_timestamp);
      frame = describe(readable(std::move(decoded)), demuxer_->stream());
      frame->is_still = demuxer_->is_still();
      frame->number = frames_++;
      frame->seconds = seconds;
    });
    // A refusal's size lets the caller add an encoder to the budget that it names, and a still picture needs none.
    if (demuxer_ && demuxer_->is_still()) outcome.size = {};
    return outcome;
  }

  bool met_damage() const noexcept override { return met_damage_; }

 private:
  void open() {
    const std::uint64_t before = resident_set().anonymous_bytes;
    demuxer_.emplace(settings_);
    // FFmpeg does not say what a file's index takes, which for a long film is megabytes, so the growth of the process
    // stands in. A camera has no index, and while it connects the growth would be that of other threads.
    const std::uint64_t after = settings_.is_live ? before : std::max(before, resident_set().anonymous_bytes);
    pool_->set_stream_bytes(kStreamBytes + after - before);
    if (!demuxer_->read(*packet_)) end();
    const AVCodecParameters& stream = *demuxer_->stream().codecpar;
    codec_ = open_codec(demuxer_->stream(), settings_, *pool_);
    if (!uses_pool()) pool_->expect(*codec_, {stream.width, stream.height}, AV_PIX_FMT_YUV420P);
    has_packet_ = true;
    packets_to_skip_ = settings_.is_live ? kMostPacketsToSkip : 0;
  }

  // Whether the codec asks get_buffer2() for its frames. Others allocate their own, and can only be estimated.
  bool uses_pool() const { return (codec_->codec->capabilities & AV_CODEC_CAP_DR1) != 0; }

  [[noreturn]] void end() const {
    if (!settings_.is_live && (settings_.stop == nullptr || !*settings_.stop)) {
      demuxer_->require_whole();
      if (!codec_) fail("the file holds no video");
      if (frames_ == 0) fail("the {} data is damaged, or of a kind that FFmpeg cannot decode", codec_->codec->name);
    }
    throw video::Outcome{video::Status::ended};
  }

  // Null at the end.
  Owned<AVFrame> decode() {
    if (frames_ > 0 && demuxer_->is_still()) return nullptr;
    Owned<AVFrame> frame(allocated(av_frame_alloc()));
    while (true) {
      const int code = avcodec_receive_frame(codec_.get(), frame.get());
      pool_->throw_if_refused();
      if (code == AVERROR_EOF || (code < 0 && is_draining_)) return nullptr;
      if (code < 0) {
        if (code != AVERROR(EAGAIN)) note_failure(code);
        feed();
        continue;
      }
      const bool is_damaged = frame->decode_error_flags != 0 || (frame->flags & AV_FRAME_FLAG_CORRUPT) != 0;
      if (frame->pict_type == AV_PICTURE_TYPE_I) damaged_key_frames_ = is_damaged ? damaged_key_frames_ + 1 : 0;
      if (is_damaged) note_damage();
      if (packets_to_skip_ == 0) return frame;
    }
  }

  void feed() {
    if (!has_packet_ && !demuxer_->read(*packet_)) {
      is_draining_ = true;
      avcodec_send_packet(codec_.get(), nullptr);
      return;
    }
    has_packet_ = false;
    if (packets_to_skip_ > 0) {
      packets_to_skip_ = (packet_->flags & AV_PKT_FLAG_KEY) != 0 ? 0 : packets_to_skip_ - 1;
      if (packets_to_skip_ > 0) return;
      avcodec_flush_buffers(codec_.get());
    }
    const int code = avcodec_send_packet(codec_.get(), packet_.get());
    pool_->throw_if_refused();
    has_packet_ = code == AVERROR(EAGAIN);
    if (code < 0 && !has_packet_) note_failure(code);
  }

  void note_failure(int code) {
    if (code == AVERROR(ENOMEM)) throw std::bad_alloc();
    note_damage();
  }

  void note_damage() {
    met_damage_ = true;
    if (settings_.is_live && damaged_key_frames_ < kMostDamagedKeyFrames) packets_to_skip_ = kMostPacketsToSkip;
  }

  // A timestamp that is missing, goes back or jumps counts as one more step like the last.
  double advance_clock(std::int64_t timestamp) {
    const AVStream& stream = demuxer_->stream();
    if (frames_ == 0 && codec_->framerate.num > 0) step_seconds_ = av_q2d(av_inv_q(codec_->framerate));
    if (timestamp != AV_NOPTS_VALUE && last_timestamp_ != AV_NOPTS_VALUE) {
      const double ticks = static_cast<double>(timestamp) - static_cast<double>(last_timestamp_);
      const double step = ticks * av_q2d(stream.time_base);
      if (step > 0 && (step < kLeastJumpSeconds || !demuxer_->may_jump_in_time())) step_seconds_ = step;
    }
    last_timestamp_ = timestamp;
    if (frames_ > 0) seconds_ += step_seconds_;
    return seconds_;
  }

  // The frame itself if video::Frame can describe it. Otherwise a copy, fetched from its device or converted.
  Owned<AVFrame> readable(Owned<AVFrame> frame) {
    if (!uses_pool()) pool_->expect(*codec_, {frame->width, frame->height}, frame->format);
    if (frame->hw_frames_ctx != nullptr) {
      if (settings_.keeps_on_gpu && frame->format == AV_PIX_FMT_CUDA && is_readable(layout_of(*frame))) return frame;
      Owned<AVFrame> copy = blank_copy(*frame);
      check(av_hwframe_transfer_data(copy.get(), frame.get(), 0), "fetch a frame from the device");
      frame = std::move(copy);
    }
    return is_readable(frame->format) ? std::move(frame) : converted(*frame);
  }

  static Owned<AVFrame> blank_copy(const AVFrame& frame) {
    Owned<AVFrame> copy(allocated(av_frame_alloc()));
    check(av_frame_copy_props(copy.get(), &frame), "copy a frame");
    return copy;
  }

  // YUV stays YUV, so that its tags still hold.
  Owned<AVFrame> converted(const AVFrame& frame) {
    const auto from = static_cast<AVPixelFormat>(frame.format);
    const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(from);
    const bool is_yuv = layout.nb_components >= 3 && (layout.flags & AV_PIX_FMT_FLAG_RGB) == 0;
    const AVPixelFormat to = is_yuv ? AV_PIX_FMT_YUV444P : AV_PIX_FMT_RGB24;
    Owned<AVFrame> copy = blank_copy(frame);
    copy->format = to;
    copy->width = frame.width;
    copy->height = frame.height;
    check(av_frame_get_buffer(copy.get(), 0), "allocate a frame");
    scaler_.reset(sws_getCachedContext(scaler_.release(), frame.width, frame.height, from, frame.width, frame.height,
                                       to, SWS_POINT, nullptr, nullptr, nullptr));
    if (!scaler_) fail("pixels of the format {} are not read", layout.name);
    check(sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, copy->data, copy->linesize),
          "convert a frame");
    return copy;
  }

  const video::DecoderSettings settings_;
  const std::shared_ptr<FramePool> pool_;
  const Owned<AVPacket> packet_;
  std::optional<Demuxer> demuxer_;
  Owned<AVCodecContext> codec_;
  std::unique_ptr<SwsContext, decltype(&sws_freeContext)> scaler_{nullptr, sws_freeContext};

  bool has_packet_ = false;  // `packet_` has yet to be decoded.
  bool is_draining_ = false;
  bool met_damage_ = false;
  int packets_to_skip_ = 0;  // Unless a key frame comes first.
  std::int64_t damaged_key_frames_ = 0;
  std::int64_t frames_ = 0;
  std::int64_t last_timestamp_ = AV_NOPTS_VALUE;
  double step_seconds_ = kUsualFrameSeconds;
  double seconds_ = 0;
};

}  // namespace

video::Decoder* new_decoder(const video::DecoderSettings& settings) noexcept {
  silence_log();
  video::Decoder* decoder = nullptr;
  guarded([&] { decoder = std::make_unique<StreamDecoder>(settings).release(); });
  return decoder;
}

}  // namespace thimble::ffmpeg
