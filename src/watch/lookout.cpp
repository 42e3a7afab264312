#include "watch/lookout.h"

#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "watch/page/views.h"
#include "watch/snapshots.h"

namespace thimble::watch {
namespace {

// A track outlasts the gate's heartbeat.
constexpr vision::TrackingRules kTracking{.lost_seconds = 3, .most_tracks = Subjects::kMostSubjects};
constexpr double kMostLagSeconds = 1;
constexpr double kCalmSeconds = 5;  // Without a late frame, before it has caught up.
constexpr double kViewSeconds = 0.2;

}  // namespace

std::size_t Lookout::memory_bytes(const Config& config, const CameraConfig& camera) {
  std::size_t bytes = Subjects::kMemoryBytes + streams::MotionGate::kMemoryBytes +
                      vision::Tracker::memory_bytes(kTracking, kTracking.most_tracks);
  if (config.page) bytes += kMostSceneBytes;
  if (config.record && config.record->keeps_pictures && camera.narration.reads_plates)
    bytes += Narrator::kMostPictured * (kMostSceneBytes + kMostDetailBytes);
  return bytes;
}

Lookout::Lookout(const CameraConfig& config, std::size_t index, Eyes& eyes, const Office& office)
    : index_(index),
      timeout_seconds_(config.video.timeout_seconds),
      eyes_(eyes),
      office_(office),
      narrator_(config.narration, {},
                {.tell = [this](Event event, const Subject& subject) { tell_of_subject(std::move(event), subject); },
                 .is_listed =
                     [this](const std::string& text) {
                       return office_.judge(text, now_.unix_seconds).value_or(Verdict()).is_listed;
                     },
                 .take_pictures = [this](const vision::Box& box) -> std::shared_ptr<const Pictures> {
                   if (!office_.takes_pictures || seen_ == nullptr) return nullptr;
                   return std::make_shared<const Pictures>(Pictures{scene_jpeg(*seen_), detail_jpeg(*seen_, box)});
                 }}),
      tracker_(kTracking),
      now_{.camera = config.name} {
  reconfigure(config);
}

void Lookout::reconfigure(const CameraConfig& config) {
  narrator_.set_layout(config.layout);
  gate_.reset();
  if (config.motion)
    gate_.emplace(*config.motion, [this](float x, float y) { return narrator_.layout().is_watched({x, y}); });
  const std::lock_guard lock(office_.board.mutex);
  office_.board.cameras[index_].layout_json = layout_as_json(config.layout);
}

void Lookout::stamp(const video::Frame& frame) {
  const bool is_live = frame.unix_seconds > 0;
  now_.unix_seconds = is_live ? frame.unix_seconds : unix_now();
  now_.captured = after_seconds(-std::max(unix_now() - now_.unix_seconds, 0.0));
  if (!is_live) now_.offset = frame.seconds;
}

void Lookout::tell(Event event) {
  event.camera = now_.camera;
  if (event.unix_seconds == 0) {
    event.unix_seconds = unix_now();
    event.captured = Clock::now();
  }
  {
    const std::lock_guard lock(office_.board.mutex);
    CameraStatus& status = office_.board.cameras[index_];
    ++status.events[static_cast<std::size_t>(event.kind)];
    status.is_lagging = is_lagging_;
  }
  office_.post(std::move(event));
}

void Lookout::tell_of_subject(Event event, const Subject& subject) {
  event.unix_seconds = now_.unix_seconds;
  event.captured = now_.captured;
  event.offset = now_.offset;
  event.label = eyes_.label(subject.seen.class_index);
  const auto width = static_cast<float>(size_.width);
  const auto height = static_cast<float>(size_.height);
  event.box = {event.box.x1 * width, event.box.y1 * height, event.box.x2 * width, event.box.y2 * height};
  if (event.text) event.verdict = office_.judge(*event.text, event.unix_seconds);
  tell(std::move(event));
}

void Lookout::look_at(const tasks::PictureSource& sight) {
  THIMBLE_CHECK(sight.frame != nullptr);
  const video::Frame& frame = *sight.frame;
  stamp(frame);
  const std::span<const Seen> seen =
      eyes_.look(sight, tracker_, std::max(seconds_ - std::exchange(looked_seconds_, seconds_), 0.0));
  seen_ = &frame;
  narrator_.add(seen, seconds_, aspect_);
  seen_ = nullptr;
  const std::lock_guard lock(office_.board.mutex);
  ++office_.board.cameras[index_].looks;
}

void Lookout::set_lagging(bool is_lagging, std::string detail) {
  if (is_lagging) last_late_ = Clock::now();
  if (std::exchange(is_lagging_, is_lagging) != is_lagging)
    tell({.kind = is_lagging ? EventKind::lagging : EventKind::caught_up, .detail = std::move(detail)});
}

void Lookout::follow_lag() {
  const double lag = seconds_since(now_.captured);
  if (lag > kMostLagSeconds) set_lagging(true, format("a frame was dealt with {:.1f} s after it came", lag));
  if (seconds_since(last_late_) > kCalmSeconds) set_lagging(false);
  last_frame_ = Clock::now();
}

void Lookout::check_silence() {
  if (last_frame_ && seconds_since(*last_frame_) > timeout_seconds_ + kMostLagSeconds)
    set_lagging(true, "decoding is slower than the camera");
}

void Lookout::show(const video::Frame& frame) {
  std::unique_lock lock(office_.board.mutex);
  CameraStatus& status = office_.board.cameras[index_];
  status.is_online = true;
  ++status.frames;
  status.dropped = frame.dropped;
  status.lag_seconds = seconds_since(now_.captured);
  if (Clock::now() > status.view_wanted_until) {
    status.view_jpeg.reset();
    return;
  }
  if (seconds_since(status.view_made) < kViewSeconds) return;
  lock.unlock();
  auto jpeg = std::make_shared<const std::string>(scene_jpeg(frame));
  std::string subjects =
      subjects_as_json(narrator_.subjects(), size_, [&](int class_index) { return eyes_.label(class_index); });
  lock.lock();
  status.view_jpeg = std::move(jpeg);
  status.subjects_json = std::move(subjects);
  status.view_made = Clock::now();
}

const video::Frame* Lookout::begin_frame(const video::Frame& frame) {
  stamp(frame);
  seconds_ = std::max(seconds_, frame.seconds);
  size_ = frame.size();
  // It is kept if the stream changes its size, since subjects are remembered in its units.
  if (aspect_ == 0) aspect_ = static_cast<float>(frame.pixel_aspect() * size_.width / size_.height);
  if (std::exchange(is_lost_, false)) tell({.kind = EventKind::camera_restored});

  const bool is_unsettled = narrator_.is_unsettled();
  const bool is_wanted = !gate_ || gate_->wants(frame, is_unsettled);
  // A heartbeat alone is no reason to open the large stream.
  const bool is_busy = is_unsettled || std::exchange(was_wanted_, is_wanted);
  if (large_ && is_wanted && is_busy) {
    large_frame_ = large_->take();
    return large_frame_ || large_->is_flowing() ? large_frame_.get() : &frame;
  }
  if (large_) large_->rest();
  return is_wanted ? &frame : nullptr;
}

void Lookout::finish_frame(const video::Frame& frame, const tasks::PictureSource* sight) {
  if (sight != nullptr) look_at(*sight);
  large_frame_.reset();
  if (frame.unix_seconds > 0) follow_lag();
  show(frame);
}

void Lookout::note_loss(const std::string& cause) {
  narrator_.interrupt(false);
  last_frame_.reset();
  is_lagging_ = false;
  {
    const std::lock_guard lock(office_.board.mutex);
    office_.board.cameras[index_].is_online = false;
    office_.board.cameras[index_].view_jpeg.reset();
  }
  if (!std::exchange(is_lost_, true)) tell({.kind = EventKind::camera_lost, .detail = cause});
}

void Lookout::finish() {
  narrator_.interrupt(true);
  large_frame_.reset();
  large_.reset();
  last_frame_.reset();
  const std::lock_guard lock(office_.board.mutex);
  office_.board.cameras[index_].is_online = false;
}

}  // namespace thimble::watch
