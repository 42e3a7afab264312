// Stands between a codec and FFmpeg's own buffers, as the codec's get_buffer2(), so that a camera can do with no more
// frames than its codec needs.
//
// A stream with one reference frame needs two buffers: the reference, and the frame being made from it. The network
// reads the reference meanwhile. If the network is still at it when the frame after that begins, there must either be
// a third buffer or a pause. The pool pauses, and the camera's packets wait in the socket.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "ffmpeg/account.h"
#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

// Frames hold on to the pool, and so to the account, and may come back on any thread.
class FramePool : public std::enable_shared_from_this<FramePool> {
 public:
  explicit FramePool(std::shared_ptr<video::Allowance> allowance) : account_(Account::open(std::move(allowance))) {}

  Account& account() const { return *account_; }

  // Makes `codec` ask this pool for its frames. Call it before the codec is opened. `before_frame` comes before each is
  // allocated, and may throw.
  void serve(AVCodecContext& codec, std::function<void()> before_frame);
  // get_buffer2() can return only an error code, so what was thrown is kept, until FFmpeg has returned.
  std::optional<video::Outcome> take_failure() { return std::exchange(failure_, std::nullopt); }

  // For a frame that goes to the caller, to be kept for as long as that is.
  std::shared_ptr<void> receipt();

  // These return once the caller has no frames, or `stop` is set. The first returns as soon as one more frame would
  // make no more than `most_frames`, or take a buffer that exists already. They say whether they had to wait.
  bool wait_for_buffer(int most_frames, const std::atomic<bool>& stop);
  bool wait_for_all(const std::atomic<bool>& stop);

 private:
  struct Loan;

  static int get_buffer(AVCodecContext* codec, AVFrame* frame, int flags);
  static void take_back(void* loan, std::uint8_t* data);

  void lend(AVCodecContext& codec, AVFrame& frame, int flags);
  void count(int& counter, int change);
  bool wait_until_fewer_than(int buffers, std::unique_lock<std::mutex>& lock, const std::atomic<bool>& stop);

  const Account::Owner account_;
  std::function<void()> before_frame_;
  std::optional<video::Outcome> failure_;

  std::mutex mutex_;
  std::condition_variable has_changed_;
  int buffers_out_ = 0;
  int callers_frames_ = 0;
  int buffers_made_ = 0;  // FFmpeg keeps them for reuse, so it is the most that were ever out at once.
};

}  // namespace thimble::ffmpeg
