#include "video/recorder.h"

#include <ctime>
#include <new>
#include <utility>

#include "base/error.h"
#include "media/picture_writer.h"
#include "video/frame_rows.h"

namespace thimble::video {

Recorder::Recorder(std::string stem, bool is_live, Allowance& allowance)
    : stem_(std::move(stem)), is_live_(is_live), allowance_(allowance) {}

void Recorder::add(const Frame& frame, std::span<const media::Annotation> annotations) {
  FrameRows plain(frame);
  media::AnnotatedRows rows(plain, annotations);
  if (frame.is_still) return media::write_picture(rows, media::PictureFormat::png, stem_ + ".png");
  if (frame.size() != size_) finish();
  if (!encoder_) {
    encoder_.reset(load_plugin().new_encoder({path_for(frame), is_live_, &allowance_}));
    if (!encoder_) throw std::bad_alloc();
    size_ = frame.size();
  }
  require(encoder_->add(rows, frame.seconds));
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
