// Packets in, frames out.
//
// Each call of next() asks the codec for a frame, and feeds it packets from the demuxer until it has one. At the end of
// the input, a null packet makes the codec give up the frames that it holds back for reordering. Nothing is opened
// before the first call, so every failure comes back as an Outcome. A file gives every frame that can be patched up; a
// camera follows recovery.h.
//
// Memory is refused in two ways. Before the first frame of each shape, the stream reserves its forecast or is refused
// with it. And at any time the account may refuse a block. Either ends the input there, so the frames that were already
// decoded still come out, and then the refusal.
//
// A survey is the same decoder, stopped where it would reserve.
//
// A codec that wraps a driver is opened anew for each header that header_watch.h finds, after the last one has given up
// its frames. Until the first, software stands in, and has nothing that it could decode.
#include "ffmpeg/decoder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "ffmpeg/admission.h"
#include "ffmpeg/codec.h"
#include "ffmpeg/connection.h"
#include "ffmpeg/demuxer.h"
#include "ffmpeg/frame_layout.h"
#include "ffmpeg/frame_pool.h"
#include "ffmpeg/header_watch.h"
#include "ffmpeg/hooks.h"
#include "ffmpeg/readable_frames.h"
#include "ffmpeg/recovery.h"
#include "ffmpeg/stream_clock.h"

namespace thimble::ffmpeg {
namespace {

// What a camera's thread keeps resident: its stack, and the freed blocks that malloc holds back for it.
constexpr std::size_t kThreadBytes = 192 * kKiB;
// Reading a packet takes about as long as reading this many more bytes.
constexpr std::size_t kLeastPacketBytes = kKiB;

class StreamDecoder final : public video::Decoder {
 public:
  explicit StreamDecoder(const video::DecoderSettings& settings)
      : settings_(settings),
        pool_(std::make_shared<FramePool>(settings.allowance)),
        account_(pool_->account()),
        admission_(settings_, account_),
        packet_(allocated(av_packet_alloc())),
        readable_(settings.keeps_on_gpu) {
    if (settings.is_live) recovery_.emplace(settings.timeout_seconds);
  }

  video::Outcome next(video::FramePtr& frame) noexcept override {
    return counted([&] {
      if (!demuxer_) open();
      const std::int64_t errors = errors_logged_by_this_thread();
      Owned<AVFrame> decoded = decode();
      met_damage_ |= errors_logged_by_this_thread() != errors;
      if (!decoded) end();
      const double seconds = clock_.advance(decoded->best_effort_timestamp, *codec_, demuxer_->may_jump_in_time());
      frame = describe(readable_.from(std::move(decoded)), demuxer_->stream(), pool_->receipt());
      frame->is_still = demuxer_->is_still();
      if (wraps_driver(*codec_->codec)) frame->driver = codec_->codec->name;
      frame->stated_rate = demuxer_->stated_rate(codec_->framerate);
      frame->stated_length = demuxer_->stated_length(frame->stated_rate);
      frame->number = frames_++;
      frame->seconds = seconds;
      frame->is_overdue = clock_.is_behind();
      if (settings_.pipe && !is_survey_) settings_.pipe->stop_keeping();
    });
  }

  video::Outcome survey(std::size_t scan_bytes) noexcept override {
    is_survey_ = true;
    video::FramePtr frame;
    video::Outcome outcome = next(frame);
    if (outcome.status != video::Status::over_budget || !outcome.need.is_known) return outcome;
    codec_.reset();
    if (refused_packet_bytes_ == 0) account_.forget_refusal();
    // A packet that does not fit, or cannot be read, ends the scan. The stream will say so when it gets there.
    const Account::InUse charged(account_);
    guarded([&] {
      for (std::size_t bytes = 0;
           settings_.kind == media::CameraKind::none && bytes < scan_bytes && demuxer_->read(*packet_);)
        bytes += packet_->size + kLeastPacketBytes;
    });
    return {.need = admission_.need(reading())};
  }

  bool met_damage() const noexcept override { return met_damage_; }

 private:
  video::Outcome counted(FunctionRef<void()> work) {
    const Account::InUse charged(account_);
    video::Outcome outcome = guarded(work);
    if (outcome.status != video::Status::done) guarded([&] { note_refusal(); });
    return refusal_ && outcome.status != video::Status::done ? *refusal_ : outcome;
  }

  void open() {
    // TLS may have a thread of its own.
    const std::size_t tls_bytes = uncounted_tls_bytes(settings_);
    const std::size_t uncounted_bytes = tls_bytes > 0 ? tls_bytes + 2 * kThreadBytes : kThreadBytes;
    if (settings_.is_live && !account_.allowance().take(uncounted_bytes))
      throw admission_.refuse_block(uncounted_bytes, false);
    demuxer_.emplace(settings_, account_, is_survey_);
    opening_bytes_ = account_.allowance().peak_bytes();
    has_packet_ = demuxer_->read(*packet_);
    if (account_.refused_bytes() > 0) return refuse_first_packet();
    if (!has_packet_) end();
    // Some demuxers make their buffers for the first packet. The forecast counts it and its parser's copy by itself.
    const std::size_t held = account_.allowance().held_bytes();
    opening_bytes_ = std::max(opening_bytes_, held - std::min<std::size_t>(held, std::size_t{2} * packet_->size));
    const std::size_t bytes = starting_bytes(*demuxer_->stream().codecpar);
    if (!account_.allowance().reserve(held + bytes)) throw admission_.refuse_block(bytes, false);
    choose_decoders();
    start_codec();
    // A library such as libaom asks only once it has decoded, and may crash if it runs out before.
    const bool wraps_library = codec_->codec->wrapper_name != nullptr && !wraps_driver(*codec_->codec);
    if ((asks_for_buffers(*codec_) && !wraps_library) || headers_) return;
    parse_header(*codec_, *packet_);
    if (codec_->width > 0) admit(present_shape());
  }

  void choose_decoders() {
    const AVCodecID codec = demuxer_->stream().codecpar->codec_id;
    // Names are for the videos among a run's sources.
    decoders_ = demuxer_->is_still() ? Decoders{&usual_decoder(codec)} : decoders_to_try(codec, settings_);
    const auto is_driver = [](const AVCodec* each) { return wraps_driver(*each); };
    if (std::ranges::none_of(decoders_, is_driver)) return;
    if (is_survey_) {
      // It loads no driver. Software may yet be the fallback, and this way the forecast holds for either.
      decoders_ = {&usual_decoder(codec)};
      admission_.forbid_waiting();
    } else if (HeaderWatch::reads(codec)) {
      headers_.emplace(demuxer_->stream()).changes_with(*packet_);
    }
  }

  void start_codec() {
    const AVStream& stream = demuxer_->stream();
    const bool has_header = headers_ && headers_->is_known();
    if (has_header) admit_header();
    const auto prepare = [&](AVCodecContext& codec) {
      if (has_header && wraps_driver(*codec.codec)) headers_->describe_to(codec);
      if (!headers_ && wraps_driver(*codec.codec)) parse_header(codec, *packet_);
      // A Jetson's decoder asks for a buffer while it is being opened, and does not say that it ever will.
      if (asks_for_buffers(codec) || !wraps_driver(*codec.codec)) pool_->serve(codec, [this] { before_frame(); });
    };
    const bool needs_stand_in = headers_ && !has_header;
    codec_ = open_codec(needs_stand_in ? Decoders{&usual_decoder(stream.codecpar->codec_id)} : decoders_, stream,
                        settings_, prepare);
    if (codec_->codec_id == AV_CODEC_ID_RAWVIDEO) ReadableFrames::require_known(codec_->pix_fmt);
  }

  // Before any driver is opened, and before the frame that is decoded for its tags.
  void admit_header() {
    codec_ = new_context(*decoders_.front(), demuxer_->stream());
    headers_->describe_to(*codec_);
    admit(announced_shape(*codec_, *packet_, !admission_.shape()).value_or(present_shape()));
    headers_->read_tags(*packet_);
  }

  // The container may still tell the size of its frames.
  void refuse_first_packet() {
    refused_packet_bytes_ = account_.refused_bytes();
    if (demuxer_->has_stream() && !demuxer_->has_parser()) {
      decoders_ = {&usual_decoder(demuxer_->stream().codecpar->codec_id)};
      start_codec();
    }
    end();
  }

  Shape present_shape() const { return shape_of(*codec_, admission_.shape()); }

  Reading reading() const {
    video::Extent extent = settings_.extent.packets > 0 ? settings_.extent : demuxer_->extent();
    extent.largest_packet_bytes = std::max(extent.largest_packet_bytes, refused_packet_bytes_);
    return {opening_bytes_, demuxer_->has_parser(), demuxer_->is_still(), extent};
  }

  void admit(const Shape& shape) {
    if (shape != admission_.shape() && (is_survey_ || !admission_.admit(shape, reading())))
      throw admission_.refuse(shape, reading());
  }

  void before_frame() {
    const Shape shape = present_shape();
    make_room_for(shape);
    const auto start = StreamClock::Clock::now();
    if (admission_.can_wait(shape) && pool_->wait_for_buffer(admission_.most_buffers(), *settings_.stop))
      clock_.note_pause(start);
    has_begun_frame_ = true;
  }

  // False if the packet is refused.
  bool admit_packet() {
    const std::optional<Shape> shape = announced_shape(*codec_, *packet_, !admission_.shape());
    if (!shape) return true;
    video::Outcome outcome = guarded([&] { make_room_for(*shape); });
    if (outcome.status != video::Status::done) refusal_ = std::move(outcome);
    return !refusal_;
  }

  void make_room_for(const Shape& shape) {
    const std::optional<Shape> last = admission_.shape();
    const auto start = StreamClock::Clock::now();
    // The buffers of the last size are freed only when all are back.
    const bool has_new_buffers = last && (shape.size != last->size || shape.pixel_format != last->pixel_format);
    if (has_new_buffers && admission_.can_wait(shape) && pool_->wait_for_all(*settings_.stop)) clock_.note_pause(start);
    admit(shape);
  }

  // Call it whenever FFmpeg has returned.
  void note_refusal() {
    if (refusal_) return;
    std::optional<video::Outcome> failure = pool_->take_failure();
    if (failure && failure->status == video::Status::over_budget) {
      refusal_ = std::move(failure);
    } else if (account_.refused_bytes() > 0) {
      // A codec makes its tables before it asks for a frame, so they may be the first sign of a new size.
      const Shape shape = codec_ ? present_shape() : Shape{};
      const bool is_new = shape.size.width > 0 && (!admission_.shape() || shape.size != admission_.shape()->size);
      refusal_ = is_new ? admission_.refuse(shape, reading())
                        : admission_.refuse_block(account_.refused_bytes(), has_decoded_);
    } else if (failure) {
      throw std::move(*failure);
    }
  }

  // A frame that was being made when memory ran out would come out too, and be wrong.
  bool has_sound_frames_left() const { return !is_survey_ && !settings_.is_live && !has_begun_frame_; }

  [[noreturn]] void end() const {
    const bool can_end = !settings_.is_live || settings_.pipe;
    if (can_end && (settings_.stop == nullptr || !*settings_.stop)) {
      demuxer_->require_whole();
      if (!codec_) fail("the {} holds no video", settings_.pipe ? "pipe" : "file");
      if (frames_ == 0 && last_error_logged_by_this_thread().starts_with("Picture size")) fail_for_size();
      if (frames_ == 0 && !settings_.decoders.empty())
        fail("the decoder {} gave no frame; it may lack a device, or the data is damaged", codec_->codec->name);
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
      note_refusal();
      if (code < 0 && std::exchange(awaits_new_codec_, false) && !refusal_) {
        start_codec();
        continue;
      }
      if (code == AVERROR_EOF || (code < 0 && is_draining_) || (refusal_ && !has_sound_frames_left())) return nullptr;
      if (code < 0) {
        if (code != AVERROR(EAGAIN)) note_failure(code);
        feed();
        continue;
      }
      if (!asks_for_buffers(*codec_) && !refusal_) admit(present_shape());
      const bool is_damaged = frame->decode_error_flags != 0 || (frame->flags & AV_FRAME_FLAG_CORRUPT) != 0;
      met_damage_ |= is_damaged;
      if (recovery_) recovery_->note_frame(frame->pict_type == AV_PICTURE_TYPE_I, is_damaged);
      if (!recovery_ || !recovery_->is_skipping()) return frame;
    }
  }

  void feed() {
    has_begun_frame_ = false;
    if (refusal_ || (!has_packet_ && !demuxer_->read(*packet_))) {
      is_draining_ = true;
      note_refusal();
      avcodec_send_packet(codec_.get(), nullptr);
      return;
    }
    has_packet_ = false;
    if (recovery_ && recovery_->is_skipping()) {
      if (recovery_->skips((packet_->flags & AV_PKT_FLAG_KEY) != 0)) return;
      avcodec_flush_buffers(codec_.get());
    }
    if (headers_ && headers_->changes_with(*packet_)) {
      has_packet_ = awaits_new_codec_ = true;
      avcodec_send_packet(codec_.get(), nullptr);
      return;
    }
    if (!admit_packet()) return;
    if (recovery_) recovery_->note_packet_sent();
    has_begun_frame_ = !asks_for_buffers(*codec_);
    const int code = avcodec_send_packet(codec_.get(), packet_.get());
    note_refusal();
    has_decoded_ |= code >= 0 && !refusal_;
    has_packet_ = code == AVERROR(EAGAIN);
    if (code < 0 && !has_packet_) note_failure(code);
  }

  void note_failure(int code) {
    if (refusal_) return;
    if (code == AVERROR(ENOMEM)) throw std::bad_alloc();
    met_damage_ = true;
    if (recovery_) recovery_->note_failure(codec_->width > 0);
  }

  const video::DecoderSettings settings_;
  const std::shared_ptr<FramePool> pool_;
  Account& account_;
  Admission admission_;
  std::optional<Demuxer> demuxer_;
  const Owned<AVPacket> packet_;
  Decoders decoders_;
  std::optional<HeaderWatch> headers_;
  Owned<AVCodecContext> codec_;
  ReadableFrames readable_;
  StreamClock clock_;
  std::optional<Recovery> recovery_;

  bool is_survey_ = false;
  bool has_packet_ = false;       // `packet_` has yet to be decoded.
  bool has_begun_frame_ = false;  // Or may have, with the last packet.
  bool has_decoded_ = false;
  bool is_draining_ = false;
  bool awaits_new_codec_ = false;  // `packet_` does, while the last gives up its frames.
  bool met_damage_ = false;
  std::int64_t frames_ = 0;

  std::size_t opening_bytes_ = 0;
  std::size_t refused_packet_bytes_ = 0;
  std::optional<video::Outcome> refusal_;
};

}  // namespace

video::Decoder* new_decoder(const video::DecoderSettings& settings) noexcept {
  silence_log();
  video::Decoder* decoder = nullptr;
  guarded([&] {
    hook_allocations();
    decoder = std::make_unique<StreamDecoder>(settings).release();
  });
  return decoder;
}

}  // namespace thimble::ffmpeg
