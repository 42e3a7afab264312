// What a camera's decoder does about packets that it cannot use.
//
// After damage it skips packets until the next key frame, because the frames up to then are predicted from the damaged
// one, and would be smeared. It starts in that state too, since it joins its stream at any point. Packets that go on
// giving no frame are an outage like any other, and end the connection.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace thimble::ffmpeg {

class Recovery {
 public:
  explicit Recovery(double timeout_seconds) : timeout_(timeout_seconds) {}

  bool is_skipping() const { return is_skipping_; }
  // For each packet while it is skipping. True if this one is skipped too.
  bool skips(bool is_key);

  // These two throw once packets have been given to the codec for the timeout, and no frame has come of them.
  void note_packet_sent();
  // Without its parameter sets, a codec has no frame that could be smeared, and so nothing is skipped.
  void note_failure(bool has_parameters);
  void note_frame(bool is_key, bool is_damaged);

 private:
  using Clock = std::chrono::steady_clock;

  void begin_skipping();
  void require_patience() const;

  const std::chrono::duration<double> timeout_;
  bool is_skipping_ = true;
  int skipped_packets_ = 0;
  Clock::time_point first_skipped_;
  std::int64_t damaged_key_frames_ = 0;  // In a row.
  std::int64_t fruitless_packets_ = 0;   // Since the last frame.
  Clock::time_point first_fruitless_;
};

}  // namespace thimble::ffmpeg
