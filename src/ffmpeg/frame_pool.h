// Counts a decoder's frames towards the allowance, and caps them: a frame that does not fit is never allocated.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// The buffers are FFmpeg's own, which it keeps for reuse, so the charge is for the most that were ever out at once.
// Frames hold on to the pool, and may come back on any thread.
class FramePool : public std::enable_shared_from_this<FramePool> {
 public:
  FramePool(video::Allowance& allowance, bool is_live) : share_(allowance), is_live_(is_live) {}

  // What the stream holds besides. It is charged with the first frame, so that a refusal can name the whole cost.
  void set_stream_bytes(std::size_t bytes) { stream_bytes_ = bytes; }

  // Before the codec is opened.
  void serve(AVCodecContext& codec);

  // Takes at once what frames of this shape are likely to need, so that a stream that cannot fit is refused at its
  // start. It is for decoders that allocate by themselves; the others are seen to as they ask.
  void expect(const AVCodecContext& codec, vision::Size size, int pixel_format);

  // FFmpeg hides why a frame was not to be had. This throws the reason, if it was the budget.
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
  std::size_t out_bytes_ = 0;
  bool is_closed_ = false;
  std::optional<video::Outcome> refusal_;
};

}  // namespace thimble::ffmpeg
