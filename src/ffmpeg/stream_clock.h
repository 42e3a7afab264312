// A stream's time, and whether a camera's decoder has fallen behind it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

class StreamClock {
 public:
  using Clock = std::chrono::steady_clock;

  // Returns the frame's seconds since the first. A timestamp that is missing, goes back or jumps counts as one more
  // step like the last.
  double advance(std::int64_t timestamp, const AVCodecContext& codec, bool may_jump);

  // The decoder has been waiting since `start`, and meanwhile the camera has gone on.
  void note_pause(Clock::time_point start);
  // Whether the last frame is older than it would have been without the pauses. A decoder that is too slow to catch up
  // gives up trying.
  bool is_behind();

 private:
  struct Backlog {
    Clock::time_point start;
    double start_seconds = 0;  // In the stream.
    Clock::duration paused{};
  };

  bool has_begun_ = false;
  std::int64_t last_timestamp_ = AV_NOPTS_VALUE;
  double step_seconds_ = 0.04;  // Until the stream tells its own.
  double seconds_ = 0;
  std::optional<Backlog> backlog_;
};

}  // namespace thimble::ffmpeg
