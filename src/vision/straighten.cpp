#include "vision/straighten.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace thimble::vision {
namespace {

std::uint8_t nearest_level(float value) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and std::lround() is a call.
  return static_cast<std::uint8_t>(std::clamp(value, 0.0F, 255.0F) + 0.5F);
}

}  // namespace

void StraightCrop::draw(const Patch& patch, const Quad& quad, Margin margin, Size size) {
  size_ = size;
  rgb_.reserve(memory_bytes(size));
  rgb_.resize(memory_bytes(size));
  const Perspective perspective(quad);
  const float step_x = (1 + 2 * margin.x) / static_cast<float>(size.width);
  const float step_y = (1 + 2 * margin.y) / static_cast<float>(size.height);
  std::uint8_t* out = rgb_.data();
  for (int y = 0; y < size.height; ++y) {
    const float down = (static_cast<float>(y) + 0.5F) * step_y - margin.y;
    for (int x = 0; x < size.width; ++x) {
      const float across = (static_cast<float>(x) + 0.5F) * step_x - margin.x;
      for (const float level : patch.colour_at(perspective(across, down))) *out++ = nearest_level(level);
    }
  }
}

int StraightCrop::grey_at(int x, int y) const {
  const std::uint8_t* pixel = &rgb_[3 * (static_cast<std::size_t>(y) * size_.width + x)];
  return (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2] + 128) >> 8;
}

void StraightCrop::stretch_levels() {
  constexpr float kWantedContrast = 192;
  constexpr int kLeastContrast = 16;  // A blank surface is not to become its own noise.
  std::array<int, 256> up_to{};
  for (int y = size_.height / 4; y < size_.height - size_.height / 4; ++y) {
    for (int x = size_.width / 8; x < size_.width - size_.width / 8; ++x) ++up_to[grey_at(x, y)];
  }
  std::partial_sum(up_to.begin(), up_to.end(), up_to.begin());
  const auto level_at = [&](double share) {
    return static_cast<int>(std::ranges::lower_bound(up_to, share * up_to.back()) - up_to.begin());
  };
  const int low = level_at(0.05);
  const int high = level_at(0.95);
  const float gain = kWantedContrast / static_cast<float>(std::max(high - low, kLeastContrast));
  const float middle = static_cast<float>(low + high) / 2;
  for (std::uint8_t& sample : rgb_) sample = nearest_level(128 + gain * (static_cast<float>(sample) - middle));
}

}  // namespace thimble::vision
