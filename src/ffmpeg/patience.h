// How long a source is waited for: until its deadline, the caller's stop, or the first block that its account refuses.
// After a refusal, FFmpeg would drop what it had gathered, and begin again.
#pragma once

#include <chrono>

#include "ffmpeg/account.h"
#include "ffmpeg/libav.h"

namespace thimble::ffmpeg {

class Patience {
 public:
  using Clock = std::chrono::steady_clock;

  // Borrows both.
  Patience(const video::DecoderSettings& settings, const Account& account, bool has_deadline)
      : settings_(settings), account_(account), has_deadline_(has_deadline) {}
  Patience(const Patience&) = delete;
  Patience& operator=(const Patience&) = delete;

  // The timeout begins again.
  void renew() { set_deadline_in(settings_.timeout_seconds); }
  // From now on there is a moment for saying goodbye, even if the source has been stopped.
  void begin_closing();

  bool is_late() const { return has_deadline_ && Clock::now() >= deadline_; }
  bool is_stopped() const { return (settings_.stop != nullptr && *settings_.stop) || account_.refused_bytes() > 0; }
  bool is_over() const { return is_late() || (is_stopped() && !is_closing_); }
  // FFmpeg polls this while it waits for the network.
  AVIOInterruptCB callback();

  // False if patience runs out before `descriptor` can be read, or has failed.
  bool wait_for(int descriptor) const;
  // Ends early only for a stop. The time does not count towards the timeout.
  void sleep_until(Clock::time_point time);

 private:
  void set_deadline_in(double seconds);

  const video::DecoderSettings& settings_;
  const Account& account_;
  const bool has_deadline_;
  Clock::time_point deadline_;
  bool is_closing_ = false;
};

}  // namespace thimble::ffmpeg
