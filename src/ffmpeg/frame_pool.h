// Counts a decoder's frames towards the allowance, and caps them: a frame that does not fit is never allocated.
//
// The pool stands between a codec and FFmpeg's own allocator, as the codec's get_buffer2(). It charges in two steps:
// 1. At the first frame of a shape, expect() takes what such a stream usually needs: the codec's reference frames,
//    those in use after it, and one for its tables. For H.264 with 4 references, from a file, that is 4 + 1 + 1 frames.
// 2. Each frame is then lent in a wrapper that reports its return. If more are out than was foreseen, the charge grows
//    before the next is allocated, or that frame is refused.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// From a camera, one frame is being decoded, another waits and a third is in the network. A file has only one.
inline constexpr int kLiveFramesInUse = 3;

// The buffers are FFmpeg's own, which it keeps for reuse, so the charge is for the most that were ever out at once.
// Frames hold on to the pool, and may come back on any thread.
class FramePool : public std::enable_shared_from_this<FramePool> {
 public:
  FramePool(video::Allowance& allowance, bool is_live) : share_(allowance), is_live_(is_live) {}

  // What the stream holds besides frames. It is charged with the first frame, so a refusal names the whole cost.
  void set_stream_bytes(std::size_t bytes) { stream_bytes_ = bytes; }

  // Makes `codec` ask this pool for its frames. Call it before the codec is opened.
  void serve(AVCodecContext& codec);

  // Takes at once what frames of this shape are likely to need, so that a stream that cannot fit is refused at its
  // start. Callers need it only for decoders that allocate by themselves, and so never ask the pool.
  void expect(const AVCodecContext& codec, vision::Size size, int pixel_format);

  // get_buffer2() can return only an error code, so a refusal is kept. This throws it, once FFmpeg has returned.
  void throw_if_refused() const;

  // The codec is gone, so only the frames still out are charged.
  void close();

 private:
  struct Loan;

  static int get_buffer(AVCodecContext* codec, AVFrame* frame, int flags);
  static void take_back(void* loan, std::uint8_t* data);

  void lend(AVCodecContext& codec, AVFrame& frame, int flags);
  void charge(std::size_t bytes);

  std::mutex mutex_;
  video::Share share_;
  const bool is_live_;
  std::size_t stream_bytes_ = 0;
  std::size_t copy_bytes_ = 0;
  vision::Size size_;
  std::size_t frame_bytes_ = 0;  // Of the present shape.
  std::size_t out_bytes_ = 0;    // Of the frames that have been lent and have not come back.
  bool is_closed_ = false;
  std::optional<video::Outcome> refusal_;
};

}  // namespace thimble::ffmpeg
