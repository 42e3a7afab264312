#include "video/recorder.h"

#include <ctime>
#include <new>
#include <utility>

#include "base/error.h"
#include "media/picture_writer.h"
#include "video/frame_rows.h"
#include "video/late_change.h"

namespace thimble::video {
namespace {

// An encoder that keeps running out of memory would otherwise leave a file for every frame.
constexpr double kSecondsBetweenAttempts = 5;

}  // namespace

Recorder::Recorder(std::string stem, bool is_live, std::shared_ptr<Allowance> allowance)
    : stem_(std::move(stem)), is_live_(is_live), allowance_(std::move(allowance)) {}

void Recorder::add(const Frame& frame, std::span<const media::Annotation> annotations) {
  FrameRows plain(frame);
  media::AnnotatedRows rows(plain, annotations);
  if (frame.is_still) return media::write_picture(rows, media::PictureFormat::png, stem_ + ".png");
  const bool has_changed = size_ != vision::Size() && frame.size() != size_;
  if (frame.size() != size_ || frame.pixel_aspect() != pixel_aspect_) finish();
  if (!encoder_) {
    if (frame.size() == size_ && frame.seconds < next_attempt_seconds_) return;
    encoder_.reset(load_plugin().new_encoder({path_for(frame), is_live_, allowance_, frame.pixel_aspect()}));
    if (!encoder_) throw std::bad_alloc();
    size_ = frame.size();
    pixel_aspect_ = frame.pixel_aspect();
  }
  Outcome outcome = encoder_->add(rows, frame.seconds);
  if (outcome.status == Status::over_budget) {
    if (has_changed) outcome.cause = after_change(outcome.cause);
    next_attempt_seconds_ = frame.seconds + kSecondsBetweenAttempts;
    std::exchange(encoder_, nullptr)->finish();
  }
  require(outcome);
}

void Recorder::finish() {
  if (const std::unique_ptr<Encoder> encoder = std::move(encoder_)) require(encoder->finish());
}

std::string Recorder::path_for(const Frame& first) const {
  if (!is_live_) return first.number == 0 ? stem_ + ".mp4" : format("{}.{}.mp4", stem_, first.number);
  const auto milliseconds = static_cast<std::int64_t>(first.unix_seconds * 1000);
  const std::time_t seconds = milliseconds / 1000;
  std::tm parts{};
  char time[32];
  std::strftime(time, sizeof time, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
  return format("{}-{}.{:03}Z.mp4", stem_, time, milliseconds % 1000);
}

}  // namespace thimble::video
