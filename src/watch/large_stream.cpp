#include "watch/large_stream.h"

#include <utility>

namespace thimble::watch {
namespace {

// The next vehicle of a queue finds it still open.
constexpr double kLingerSeconds = 10;
constexpr double kMostGapSeconds = 1;
// A frame that has waited for longer is of an earlier scene than the small stream's.
constexpr double kMostAgeSeconds = 0.5;

}  // namespace

video::FramePtr LargeStream::take() {
  wanted_ = Clock::now();
  if (!feed_) {
    feed_.emplace(std::vector{source_}, source_.options.value(), budget_, stop_, purpose_);
  }
  std::optional<streams::Event> event = feed_->next(std::chrono::milliseconds(0));
  if (!event) return nullptr;
  if (!event->warning.empty() && std::exchange(complaint_, event->warning) != event->warning) log_.warn(event->warning);
  if (!event->frame || unix_now() - event->frame->unix_seconds > kMostAgeSeconds) return nullptr;
  last_frame_ = Clock::now();
  return std::move(event->frame);
}

bool LargeStream::is_flowing() const { return feed_ && seconds_since(last_frame_) < kMostGapSeconds; }

void LargeStream::rest() {
  if (!feed_) return;
  // A decoder with no frame to spare waits until its last is taken.
  feed_->next(std::chrono::milliseconds(0));
  if (seconds_since(wanted_) > kLingerSeconds) feed_.reset();
}

}  // namespace thimble::watch
