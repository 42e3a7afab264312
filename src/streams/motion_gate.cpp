#include "streams/motion_gate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace thimble::streams {
namespace {

// Brightness is in levels of 255, and noise is a standard deviation. These two hold at the middle sensitivity.
constexpr float kLeastChange = 4;
constexpr float kLeastDeviations = 4;
constexpr float kStrongAlone = 2;  // Times the threshold.
// Beside an outline, half of a vehicle's contrast passes for light.
constexpr float kShareBeyondLight = 0.7F;

// The noise of one sample, from the mean distance between two.
constexpr float kNoisePerDistance = 0.886F;
constexpr float kMostNoise = 4;
constexpr float kMostPulse = 1.25F;    // What one frame may add to twice the usual noise.
constexpr float kMostOwnNoise = 2.5F;  // Times the usual noise.
constexpr std::int64_t kNoiseFrames = 32;
constexpr std::int64_t kNoiseFramesInMotion = 512;
constexpr double kReferenceSeconds = 8;

// Light is judged by the cells at this distance, since an outline may pass through the nearest.
constexpr int kLightCells = 2;
constexpr float kBlack = 16;
constexpr float kLeastLight = 24;

MotionOptions checked(const MotionOptions& options) {
  check(options);
  return options;
}

}  // namespace

void check(const MotionOptions& options) {
  if (!(options.sensitivity >= 0 && options.sensitivity <= 1))
    fail("the sensitivity to motion must be from 0 to 1, not {}", options.sensitivity);
  for (const auto& [name, seconds] :
       {std::pair{"heartbeat", options.heartbeat_seconds}, {"hold", options.hold_seconds}}) {
    if (!(seconds >= 0 && seconds <= kMostMotionSeconds))
      fail("the {} must be from 0 to {} seconds, not {}", name, kMostMotionSeconds, seconds);
  }
}

MotionGate::MotionGate(const MotionOptions& options, std::function<bool(float, float)> is_watched)
    : options_(checked(options)),
      is_watched_(std::move(is_watched)),
      least_change_(kLeastChange * std::exp2(1 - 2 * options.sensitivity)),
      least_deviations_(kLeastDeviations * std::exp2((1 - 2 * options.sensitivity) / 3)) {}

bool MotionGate::wants(const video::Frame& frame, bool is_unsettled) {
  const video::Frame* const readable = frame.on_host();
  if (readable == nullptr) return true;
  const double elapsed_seconds = frame.seconds - std::exchange(last_seconds_, frame.seconds);
  const bool is_first = now_.empty() || frame.size() != frame_size_ || elapsed_seconds < 0;
  if (is_first) start(*readable);
  const bool has_changed = !is_first && sees_change(*readable, elapsed_seconds);
  if (is_first || has_changed) hold_until_seconds_ = frame.seconds + (has_changed ? options_.hold_seconds : 0);
  const bool looks = is_first || has_changed || is_unsettled || frame.seconds < hold_until_seconds_ ||
                     frame.seconds - last_look_seconds_ >= options_.heartbeat_seconds;
  if (looks) last_look_seconds_ = frame.seconds;
  return looks;
}

void MotionGate::start(const video::Frame& frame) {
  frame_size_ = frame.size();
  grid_ = luma_grid_size(frame_size_);
  const std::size_t cells = static_cast<std::size_t>(grid_.width) * grid_.height;
  now_.assign(cells, 0);
  read_luma_grid(frame, now_);
  previous_ = reference_ = now_;
  noise_.assign(cells, 0);
  jumps_.assign(cells, 0);
  places_.assign(cells, Place::still);
  clocks_ = ClockFinder();  // So that two never exist at once.
  clocks_ = ClockFinder(grid_);
  usual_noise_ = kMostNoise;
  frames_ = 0;
  reference_frames_ = 1;
  const auto centre = [](int index, int count) {
    return (static_cast<float>(index) + 0.5F) / static_cast<float>(count);
  };
  for (int cell = 0; is_watched_ && cell < std::ssize(places_); ++cell) {
    if (!is_watched_(centre(cell % grid_.width, grid_.width), centre(cell / grid_.width, grid_.height)))
      places_[cell] = Place::unwatched;
  }
}

bool MotionGate::sees_change(const video::Frame& frame, double elapsed_seconds) {
  std::swap(now_, previous_);
  read_luma_grid(frame, now_);
  const Survey seen = survey();
  for (int cell = 0; cell < std::ssize(now_); ++cell) {
    const float step = now_[cell] - previous_[cell];
    const bool jumps = std::abs(step) > least_change_ && std::abs(step) > 1.5F * threshold(cell, seen.noise);
    jumps_[cell] = static_cast<std::int8_t>(jumps ? std::copysign(1.0F, step) : 0);
  }
  clocks_.update(jumps_, elapsed_seconds);
  const bool has_changed = find_change(seen.noise);
  // The further the light has gone from the reference, the more it can hide.
  learn(has_changed, has_changed || std::abs(seen.light) > 2 * kLeastChange, elapsed_seconds);
  return has_changed;
}

MotionGate::Survey MotionGate::survey() const {
  const float most_noise = std::min(2 * usual_noise_ + kMostPulse, 1.5F * kMostNoise);
  float roughness = 0;
  float light = 0;
  float last = difference(0);
  for (int cell = 0; cell < std::ssize(now_); ++cell) {
    const float next = difference(cell);
    roughness += std::min(std::abs(next - last), 3 * most_noise);
    last = next;
    light += next;
  }
  const auto cells = static_cast<float>(now_.size());
  return {std::min(kNoisePerDistance * roughness / cells, most_noise), light / cells};
}

float MotionGate::threshold(int cell, float noise) const {
  const float own_noise = std::min(noise_[cell], kMostOwnNoise * usual_noise_);
  return std::max(least_change_, least_deviations_ * std::max(noise, own_noise));
}

// How much of a cell's difference its neighbours do not account for, along the row or the column where that is most.
float MotionGate::beyond_light(int x, int y) const {
  const int cell = y * grid_.width + x;
  const auto neighbour = [&](int at_x, int at_y) {
    const bool is_inside = at_x >= 0 && at_x < grid_.width && at_y >= 0 && at_y < grid_.height;
    return is_inside && !clocks_.covers(at_y * grid_.width + at_x) ? at_y * grid_.width + at_x : -1;
  };
  const auto gain = [&](int at) { return std::abs(difference(at)) / std::max(reference_[at] - kBlack, kLeastLight); };
  const auto between = [&](int before, int after) {
    if (before < 0 && after < 0) return 0.0F;
    const int a = before < 0 ? after : before;
    const int b = after < 0 ? before : after;
    const float light = (difference(a) + difference(b)) / 2;
    // Light multiplies, by a curve that is not known, so the less alike the cells are, the less they tell of each
    // other.
    const float contrast =
        (std::abs(reference_[cell] - reference_[a]) + std::abs(reference_[cell] - reference_[b])) / 2;
    const float doubt = contrast * (std::min(gain(a), gain(b)) + std::max(gain(a), gain(b)) / 2);
    // One neighbour cannot tell how the light slopes.
    return std::abs(difference(cell) - light) - doubt - std::abs(light) * (a == b ? 0.5F : 0.1F);
  };
  return std::max(between(neighbour(x - kLightCells, y), neighbour(x + kLightCells, y)),
                  between(neighbour(x, y - kLightCells), neighbour(x, y + kLightCells)));
}

// Among the cells that come before it.
bool MotionGate::touches_change(int x, int y) const {
  const auto is_changed = [&](int at_x, int at_y) {
    return at_x >= 0 && at_x < grid_.width && at_y >= 0 && places_[at_y * grid_.width + at_x] == Place::changed;
  };
  return is_changed(x - 1, y) || is_changed(x - 1, y - 1) || is_changed(x, y - 1) || is_changed(x + 1, y - 1);
}

bool MotionGate::find_change(float noise) {
  for (int y = 0, cell = 0; y < grid_.height; ++y) {
    for (int x = 0; x < grid_.width; ++x, ++cell) {
      if (places_[cell] == Place::unwatched) continue;
      places_[cell] = Place::still;
      const float change = std::abs(difference(cell));
      if (change <= least_change_ || clocks_.covers(cell)) continue;
      const float least = threshold(cell, noise);
      const float strength = change > least ? std::min(change, beyond_light(x, y) / kShareBeyondLight) / least : 0;
      if (strength <= 1) continue;
      if (2 * std::abs(now_[cell] - previous_[cell]) > change && clocks_.take_carry(x, y)) {
        reference_[cell] = now_[cell];
        continue;
      }
      if (strength > kStrongAlone || touches_change(x, y)) return true;
      places_[cell] = Place::changed;
    }
  }
  return false;
}

void MotionGate::learn(bool has_changed, bool renews_reference, double elapsed_seconds) {
  reference_frames_ = renews_reference ? 1 : reference_frames_ + 1;
  const auto reference_share = static_cast<float>(
      std::clamp(elapsed_seconds / kReferenceSeconds, 1 / static_cast<double>(reference_frames_), 1.0));
  const float noise_share =
      1 / static_cast<float>(std::min(++frames_, has_changed ? kNoiseFramesInMotion : kNoiseFrames));
  const float most_step = 3 * usual_noise_ + 1;
  float all_noise = 0;
  for (int cell = 0; cell < std::ssize(now_); ++cell) {
    const float noise = kNoisePerDistance * std::min(std::abs(now_[cell] - previous_[cell]), most_step);
    // The small term keeps a still picture's noise from decaying into denormal numbers, which are slow.
    noise_[cell] += noise_share * (noise + 1e-3F - noise_[cell]);
    all_noise += noise_[cell];
    reference_[cell] += (clocks_.covers(cell) ? 1 : reference_share) * difference(cell);
  }
  usual_noise_ = std::min(all_noise / static_cast<float>(now_.size()), kMostNoise);
}

}  // namespace thimble::streams
