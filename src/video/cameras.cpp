#include "video/cameras.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace thimble::video {
namespace {

using Seconds = std::chrono::duration<double>;

// While no camera has ever answered, a wrong address is likelier than an outage.
constexpr int kAttemptsBeforeAnyFrame = 4;

// A camera that has worked may refuse the password while it starts, or send one frame that is too large.
constexpr int kQuickAttemptsAfterRefusal = 3;

// More tries with a wrong password can lock the account.
bool is_refusal(const Outcome& outcome) {
  return outcome.status == Status::denied || outcome.status == Status::over_budget;
}

}  // namespace

struct Cameras::Camera {
  DecoderSettings settings;
  std::atomic<bool> stop = false;
  std::thread thread;

  // Under the mutex. A loss is reported after the frame before it, and before the frame after it.
  FramePtr newest;
  std::optional<Outcome> loss;
  bool is_newest_before_loss = false;
  bool is_given_up = false;
  std::int64_t frames = 0;
  std::int64_t dropped = 0;
  std::int64_t failures = 0;  // Since the last frame.
  std::int64_t refusals = 0;  // Among those.
  // Of a pipe. Unset once its silence has been reported.
  std::optional<std::chrono::steady_clock::time_point> last_heard = std::chrono::steady_clock::now();
};

Cameras::Cameras(std::vector<DecoderSettings> settings, const CameraPolicy& policy, MakeDecoder make_decoder)
    : policy_(policy), make_decoder_(std::move(make_decoder)) {
  for (DecoderSettings& each : settings) {
    Camera& camera = *cameras_.emplace_back(std::make_unique<Camera>());
    camera.settings = std::move(each);
    camera.settings.stop = &camera.stop;
  }
  try {
    for (const auto& camera : cameras_) camera->thread = std::thread(&Cameras::watch, this, std::ref(*camera));
  } catch (...) {
    stop_all();
    throw;
  }
}

Cameras::~Cameras() { stop_all(); }

void Cameras::stop_all() {
  for (std::size_t index = 0; index < cameras_.size(); ++index) stop(index);
  for (const auto& camera : cameras_) {
    if (camera->thread.joinable()) camera->thread.join();
  }
}

void Cameras::stop(std::size_t index) {
  const std::lock_guard lock(mutex_);
  cameras_[index]->stop = true;
  cameras_[index]->newest.reset();
  is_stopping_.notify_all();
}

void Cameras::watch(Camera& camera) {
  Seconds wait{};
  while (true) {
    Outcome outcome = read_until_lost(camera);
    // The same bytes would fail again, and be out of date.
    if (camera.settings.pipe && !camera.stop) camera.settings.pipe->stop_keeping();
    std::unique_lock lock(mutex_);
    ++camera.failures;
    camera.refusals += is_refusal(outcome) ? 1 : 0;
    camera.last_heard.reset();
    const bool waits_long = policy_.never_gives_up && is_refusal(outcome) &&
                            (camera.frames == 0 || camera.refusals >= kQuickAttemptsAfterRefusal);
    camera.is_given_up = is_hopeless(camera, outcome);
    camera.loss = std::move(outcome);
    camera.is_newest_before_loss = true;
    has_event_.notify_one();
    if (camera.is_given_up) return;
    wait = std::min(camera.failures == 1 ? Seconds(policy_.first_wait_seconds) : 2 * wait,
                    Seconds(policy_.longest_wait_seconds));
    if (is_stopping_.wait_for(lock, waits_long ? Seconds(policy_.slow_wait_seconds) : wait,
                              [&] { return camera.stop.load(); }))
      return;
  }
}

Outcome Cameras::read_until_lost(Camera& camera) {
  const std::unique_ptr<Decoder> decoder = make_decoder_(camera.settings);
  if (!decoder) return {Status::failed, "out of memory"};
  while (!camera.stop) {
    FramePtr frame;
    Outcome outcome = decoder->next(frame);
    if (outcome.status == Status::ended && !camera.settings.pipe) break;
    if (outcome.status != Status::done) return outcome;
    offer(camera, std::move(frame));
  }
  return {Status::failed, "the camera ended the stream"};
}

void Cameras::offer(Camera& camera, FramePtr frame) {
  // A camera's own clock starts again with each connection.
  frame->seconds = Seconds(std::chrono::steady_clock::now() - start_).count();
  frame->unix_seconds = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::lock_guard lock(mutex_);
  frame->number = camera.frames++;
  camera.failures = camera.refusals = 0;
  camera.last_heard = std::chrono::steady_clock::now();
  if (frame->number % camera.settings.stride != 0 || camera.stop) return;
  if (camera.newest || frame->is_overdue) ++camera.dropped;
  if (frame->is_overdue) return;
  frame->dropped = camera.dropped;
  camera.newest = std::move(frame);
  camera.is_newest_before_loss = false;
  has_event_.notify_one();
}

bool Cameras::is_hopeless(const Camera& camera, const Outcome& outcome) const {
  if (camera.settings.pipe && camera.settings.pipe->is_spent()) return true;
  if (policy_.never_gives_up) return false;
  if (camera.frames == 0 && is_refusal(outcome)) return true;
  if (policy_.retries) return camera.failures > *policy_.retries;
  return camera.failures >= kAttemptsBeforeAnyFrame && std::ranges::all_of(cameras_, [](const auto& each) {
           return each->frames == 0 && (each->is_given_up || each->failures > 0);
         });
}

// A pipe's decoder waits without end, since a new one would lack the parameter sets that many streams have only once.
void Cameras::note_silence(Camera& camera) {
  const double timeout_seconds = camera.settings.timeout_seconds;
  if (!camera.last_heard || std::chrono::steady_clock::now() - *camera.last_heard < Seconds(timeout_seconds)) return;
  camera.last_heard.reset();
  camera.loss = Outcome{Status::failed, format("no video came for {} s", timeout_seconds)};
  camera.is_newest_before_loss = true;
}

std::optional<CameraEvent> Cameras::take_event(std::span<const CameraEvent> taken) {
  for (std::size_t tried = 0; tried < cameras_.size(); ++tried) {
    const std::size_t index = std::exchange(turn_, (turn_ + 1) % cameras_.size());
    Camera& camera = *cameras_[index];
    if (camera.stop || std::ranges::count(taken, index, &CameraEvent::camera) > 0) continue;
    if (camera.settings.pipe) note_silence(camera);
    if (camera.newest && (!camera.loss || camera.is_newest_before_loss)) {
      return CameraEvent{CameraEvent::Kind::frame, index, std::move(camera.newest)};
    }
    if (!camera.loss) continue;
    const auto kind = camera.is_given_up ? CameraEvent::Kind::given_up : CameraEvent::Kind::lost;
    return CameraEvent{kind, index, nullptr, *std::exchange(camera.loss, std::nullopt)};
  }
  return std::nullopt;
}

std::optional<CameraEvent> Cameras::next(std::chrono::milliseconds patience) {
  std::optional<CameraEvent> event;
  std::unique_lock lock(mutex_);
  has_event_.wait_for(lock, patience, [&] {
    event = take_event();
    return event.has_value();
  });
  return event;
}

// A decoder has room for one frame of its own to be out at a time.
std::vector<CameraEvent> Cameras::next_round(std::size_t most, std::chrono::milliseconds patience) {
  std::vector<CameraEvent> round;
  for (std::optional<CameraEvent> event = next(patience); event;) {
    round.push_back(std::move(*event));
    if (round.size() >= most) break;
    const std::lock_guard lock(mutex_);
    event = take_event(round);
  }
  return round;
}

}  // namespace thimble::video
