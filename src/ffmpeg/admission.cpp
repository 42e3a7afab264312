#include "ffmpeg/admission.h"

#include <utility>

#include "video/late_change.h"

namespace thimble::ffmpeg {

video::Need Admission::need_for(const Shape& shape, const Reading& reading) const {
  video::Need need = forecast(shape, reading, can_wait(shape) || reading.is_still ? 0 : settings_.kept_frames);
  if (!can_wait(shape)) need.frame_bytes = 0;
  return need;
}

bool Admission::admit(const Shape& shape, const Reading& reading) {
  const video::Need need = need_for(shape, reading);
  video::Allowance& allowance = account_.allowance();
  spare_frames_ = settings_.spare_frames.value_or(0);
  const auto reserve_ample = [&] { return allowance.reserve(need.ample_bytes + spare_frames_ * need.frame_bytes); };
  while (spare_frames_ > 0 && !reserve_ample()) --spare_frames_;
  if (!reserve_ample() && !allowance.reserve(need.least_bytes)) return false;
  shape_ = shape;
  return true;
}

video::Outcome Admission::refuse(const Shape& shape, const Reading& reading) {
  const bool has_changed = std::exchange(shape_, shape).has_value();
  const video::Need need = need_for(shape, reading);
  const std::string cause = video::describe_decoding(need);
  return {video::Status::over_budget, has_changed ? video::after_change(cause) : cause, need};
}

video::Outcome Admission::refuse_block(std::size_t bytes, bool has_decoded) const {
  const std::size_t all = account_.allowance().held_bytes() + bytes;
  std::string cause = settings_.is_live
                          ? "connecting and its first frame take more than is left, or that frame never ends"
                          : "its index, attachments or first packet alone take more than is left";
  if (shape_) cause = "its first frame takes more than its headers foretold";
  if (has_decoded) cause = video::after_change("a frame is far larger than those before it, is damaged, or never ends");
  return {video::Status::over_budget, cause, {.least_bytes = all, .ample_bytes = all, .is_known = false}};
}

}  // namespace thimble::ffmpeg
