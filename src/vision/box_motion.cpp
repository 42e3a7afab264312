#include "vision/box_motion.h"

#include <algorithm>

namespace thimble::vision {
namespace {

// Standard deviations in sides of the box. They are those of DeepSORT and ByteTrack, which count in frames at 30 a
// second: a twentieth for a value, and a hundred and sixtieth for its speed.
constexpr float kFramesPerSecond = 30;
constexpr float kValueNoise = 1.0F / 20;
constexpr float kSpeedNoise = kFramesPerSecond / 160;
// How much less is known of a new box.
constexpr float kFirstValueFactor = 2;
constexpr float kFirstSpeedFactor = 10;
constexpr std::size_t kFirstSide = 2;

float squared(float value) { return value * value; }

std::array<float, 4> values_of(const Box& box) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(), box.height()};
}

}  // namespace

BoxMotion::BoxMotion(const Box& first) {
  const std::array<float, 4> values = values_of(first);
  for (std::size_t i = 0; i < filters_.size(); ++i) filters_[i].value = values[i];
  for (std::size_t i = 0; i < filters_.size(); ++i) {
    filters_[i].value_variance = squared(kFirstValueFactor * kValueNoise * side_for(i));
    filters_[i].speed_variance = squared(kFirstSpeedFactor * kSpeedNoise * side_for(i));
  }
}

// The least keeps a box without area from dividing by zero, whether it is in pixels or in fractions of the picture.
float BoxMotion::side_for(std::size_t filter) const { return std::max(filters_[kFirstSide + filter % 2].value, 1e-6F); }

Box BoxMotion::box() const {
  const float x = filters_[0].value;
  const float y = filters_[1].value;
  return {x - side_for(0) / 2, y - side_for(1) / 2, x + side_for(0) / 2, y + side_for(1) / 2};
}

void BoxMotion::advance(float seconds, bool is_in_sight) {
  const float frames = seconds * kFramesPerSecond;
  for (std::size_t i = 0; i < filters_.size(); ++i) {
    Filter& filter = filters_[i];
    const float side = side_for(i);
    if (i >= kFirstSide && !is_in_sight) filter.speed = 0;
    filter.value += filter.speed * seconds;
    filter.value_variance +=
        seconds * (2 * filter.covariance + seconds * filter.speed_variance) + frames * squared(kValueNoise * side);
    filter.covariance += seconds * filter.speed_variance;
    filter.speed_variance += frames * squared(kSpeedNoise * side);
  }
}

void BoxMotion::correct(const Box& seen) {
  const std::array<float, 4> values = values_of(seen);
  for (std::size_t i = 0; i < filters_.size(); ++i) {
    Filter& filter = filters_[i];
    const float variance = filter.value_variance + squared(kValueNoise * side_for(i));
    const float value_gain = filter.value_variance / variance;
    const float speed_gain = filter.covariance / variance;
    const float surprise = values[i] - filter.value;
    filter.value += value_gain * surprise;
    filter.speed += speed_gain * surprise;
    filter.speed_variance -= speed_gain * filter.covariance;
    filter.covariance *= 1 - value_gain;
    filter.value_variance *= 1 - value_gain;
  }
}

}  // namespace thimble::vision
