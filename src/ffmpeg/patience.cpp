#include "ffmpeg/patience.h"

#include <poll.h>

#include <algorithm>
#include <thread>

namespace thimble::ffmpeg {
namespace {

// The time for telling a camera that the session is over. Many allow only a few at once, and keep silent ones open.
constexpr double kClosingSeconds = 0.2;
constexpr std::chrono::milliseconds kTimeToNoticeStop{100};

}  // namespace

void Patience::set_deadline_in(double seconds) {
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

void Patience::begin_closing() {
  is_closing_ = true;
  set_deadline_in(kClosingSeconds);
}

AVIOInterruptCB Patience::callback() {
  return {[](void* self) -> int { return static_cast<const Patience*>(self)->is_over(); }, this};
}

bool Patience::wait_for(int descriptor) const {
  pollfd wanted{descriptor, POLLIN, 0};
  while (!is_over()) {
    if (poll(&wanted, 1, kTimeToNoticeStop.count()) > 0) return true;
  }
  return false;
}

void Patience::sleep_until(Clock::time_point time) {
  while (!is_stopped() && Clock::now() < time)
    std::this_thread::sleep_until(std::min(time, Clock::now() + kTimeToNoticeStop));
  renew();
}

}  // namespace thimble::ffmpeg
