// A decoder's dealings with its allowance: reserving the forecast of each shape of frame, and wording a refusal.
#pragma once

#include <optional>

#include "ffmpeg/account.h"
#include "ffmpeg/forecast.h"

namespace thimble::ffmpeg {

class Admission {
 public:
  // It borrows both.
  Admission(const video::DecoderSettings& settings, Account& account) : settings_(settings), account_(account) {}
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  // Only the frames that are still out stay charged.
  ~Admission() { account_.allowance().end_reservation(); }

  // The last that was admitted or refused.
  const std::optional<Shape>& shape() const { return shape_; }
  video::Need need(const Reading& reading) const { return need_for(shape_.value(), reading); }

  // Whether the decoder may wait for the caller's frames, and how many buffers it may have before it does.
  bool can_wait(const Shape& shape) const { return settings_.spare_frames && shape.is_lent && may_wait_; }
  void forbid_waiting() { may_wait_ = false; }
  int most_buffers() const { return shape_.value().references + 1 + spare_frames_; }

  // Reserves as much as there is of what is useful. False if that is less than the least.
  bool admit(const Shape& shape, const Reading& reading);

  // For a shape that was not admitted.
  video::Outcome refuse(const Shape& shape, const Reading& reading);
  // For a block that no header foretold.
  video::Outcome refuse_block(std::size_t bytes, bool has_decoded) const;

 private:
  video::Need need_for(const Shape& shape, const Reading& reading) const;

  const video::DecoderSettings& settings_;
  Account& account_;
  std::optional<Shape> shape_;
  int spare_frames_ = 0;
  bool may_wait_ = true;
};

}  // namespace thimble::ffmpeg
