#include "ffmpeg/frame_pool.h"

extern "C" {
#include <libavutil/imgutils.h>
}

#include <algorithm>
#include <tuple>

#include "ffmpeg/frame_layout.h"

namespace thimble::ffmpeg {
namespace {

// Decoders pad a frame's edges and round its rows up.
constexpr int kPaddingPixels = 64;
// For a decoder's own tables and the packets on their way to it, which grow with the frame.
constexpr std::size_t kWorkingFrames = 1;
// What is assumed of formats whose decoders do not say: the most for VP9 and AV1, and usually enough for HEVC.
constexpr int kUsualReferences = 8;
// For the rest, such as MPEG-2 with its frame before, frame after and one between.
constexpr int kOlderFormatsReferences = 3;

bool is_intra_only(const AVCodecContext& codec) {
  return codec.codec_descriptor != nullptr && (codec.codec_descriptor->props & AV_CODEC_PROP_INTRA_ONLY) != 0;
}

// With the motion vectors that are kept beside each frame, which in H.264 and HEVC take up to half as much again.
std::size_t frame_bytes(const AVCodecContext& codec, vision::Size size, int pixel_format) {
  const int bytes = av_image_get_buffer_size(static_cast<AVPixelFormat>(pixel_format), size.width + kPaddingPixels,
                                             size.height + kPaddingPixels, 1);
  const auto pixels = static_cast<std::size_t>(std::max(bytes, 0));  // A frame on a device has none here.
  return is_intra_only(codec) ? pixels : pixels + pixels / 2;
}

int frames_held(const AVCodecContext& codec) {
  if (is_intra_only(codec)) return 0;
  switch (codec.codec_id) {
    case AV_CODEC_ID_H264:
      return codec.refs + codec.has_b_frames;
    case AV_CODEC_ID_HEVC:
    case AV_CODEC_ID_VP9:
    case AV_CODEC_ID_AV1:
      return kUsualReferences;
    default:
      return kOlderFormatsReferences;
  }
}

}  // namespace

struct FramePool::Loan {
  std::shared_ptr<FramePool> pool;
  std::size_t bytes;
  AVBufferRef* buffer;
};

void FramePool::serve(AVCodecContext& codec) {
  codec.opaque = this;
  codec.get_buffer2 = get_buffer;
}

void FramePool::expect(const AVCodecContext& codec, vision::Size size, int pixel_format) {
  const std::size_t bytes = frame_bytes(codec, size, pixel_format);
  const std::lock_guard lock(mutex_);
  if (bytes == frame_bytes_ && size == size_) return;
  size_ = size;
  const int in_use = is_live_ ? kLiveFramesInUse : 1;
  const std::size_t frames = frames_held(codec) + in_use;
  // Pixels that cannot be read as they are get a copy of 3 bytes each.
  copy_bytes_ = is_readable(pixel_format) ? 0 : std::size_t{3} * size.width * size.height * in_use;
  charge(out_bytes_ + (frames + kWorkingFrames) * bytes);
  frame_bytes_ = bytes;
}

void FramePool::charge(std::size_t bytes) { resize(share_, stream_bytes_ + copy_bytes_ + bytes, "decoding", size_); }

void FramePool::lend(AVCodecContext& codec, AVFrame& frame, int flags) {
  expect(codec, {codec.width, codec.height}, frame.format);
  const std::lock_guard lock(mutex_);
  const std::size_t needed = out_bytes_ + (1 + kWorkingFrames) * frame_bytes_;
  if (stream_bytes_ + copy_bytes_ + needed > share_.bytes()) charge(needed);
  auto loan = std::make_unique<Loan>(Loan{shared_from_this(), frame_bytes_, nullptr});
  check(avcodec_default_get_buffer2(&codec, &frame, flags), "allocate a frame");
  if (frame_bytes_ == 0) return;
  loan->buffer = frame.buf[0];
  frame.buf[0] = allocated(av_buffer_create(loan->buffer->data, loan->buffer->size, take_back, loan.get(), 0));
  out_bytes_ += loan.release()->bytes;
}

int FramePool::get_buffer(AVCodecContext* codec, AVFrame* frame, int flags) {
  auto& pool = *static_cast<FramePool*>(codec->opaque);
  video::Outcome outcome = guarded([&] { pool.lend(*codec, *frame, flags); });
  if (outcome.status == video::Status::done) return 0;
  pool.refusal_ = std::move(outcome);
  return AVERROR(ENOMEM);
}

void FramePool::take_back(void* loan, std::uint8_t* /*data*/) {
  const std::unique_ptr<Loan> returned(static_cast<Loan*>(loan));
  av_buffer_unref(&returned->buffer);
  FramePool& pool = *returned->pool;
  const std::lock_guard lock(pool.mutex_);
  pool.out_bytes_ -= returned->bytes;
  if (pool.is_closed_) std::ignore = pool.share_.resize(pool.out_bytes_);
}

void FramePool::throw_if_refused() const {
  if (refusal_) throw video::Outcome(*refusal_);
}

void FramePool::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  std::ignore = share_.resize(out_bytes_);
}

}  // namespace thimble::ffmpeg
