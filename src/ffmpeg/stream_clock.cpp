#include "ffmpeg/stream_clock.h"

namespace thimble::ffmpeg {
namespace {

// In formats that can be spliced, a longer step between timestamps is a splice, not a pause.
constexpr double kLeastJumpSeconds = 10;
// A decoder that takes three quarters of the camera's time has caught up by so many times the length of its pauses.
constexpr int kMostPausesToCatchUp = 4;

}  // namespace

double StreamClock::advance(std::int64_t timestamp, const AVCodecContext& codec, bool may_jump) {
  if (!has_begun_ && codec.framerate.num > 0) step_seconds_ = av_q2d(av_inv_q(codec.framerate));
  if (timestamp != AV_NOPTS_VALUE && last_timestamp_ != AV_NOPTS_VALUE) {
    const double ticks = static_cast<double>(timestamp) - static_cast<double>(last_timestamp_);
    const double step = ticks * av_q2d(codec.pkt_timebase);
    if (step > 0 && (step < kLeastJumpSeconds || !may_jump)) step_seconds_ = step;
  }
  last_timestamp_ = timestamp;
  if (has_begun_) seconds_ += step_seconds_;
  has_begun_ = true;
  return seconds_;
}

void StreamClock::note_pause(Clock::time_point start) {
  // The packet that it was about to decode had just come.
  if (!backlog_) backlog_ = {start, seconds_ + step_seconds_};
  backlog_->paused += Clock::now() - start;
}

bool StreamClock::is_behind() {
  if (!backlog_) return false;
  const Clock::duration passed = Clock::now() - backlog_->start;
  const std::chrono::duration<double> until_next_frame(seconds_ + step_seconds_ - backlog_->start_seconds);
  if (passed < until_next_frame || passed > kMostPausesToCatchUp * backlog_->paused) backlog_.reset();
  return backlog_.has_value();
}

}  // namespace thimble::ffmpeg
