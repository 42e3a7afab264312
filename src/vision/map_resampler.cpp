#include "vision/map_resampler.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace thimble::vision {
namespace {

// Exact at a share of 0, whatever the second is.
float move_towards(float first, float second, float share) {
  return share > 0 ? first + (second - first) * share : first;
}

}  // namespace

MapResampler::Axis::Axis(int map_side, int canvas_side, int padding, int covered, int result_side)
    : scale(1.0 * covered * map_side / canvas_side / result_side),
      offset(scale / 2 + 1.0 * padding * map_side / canvas_side - 0.5),
      least(std::floor(1.0 * padding * map_side / canvas_side)),
      most(std::ceil(1.0 * (padding + covered) * map_side / canvas_side) - 1) {
  THIMBLE_CHECK(padding >= 0 && least <= most && most < map_side);
}

MapResampler::Place MapResampler::Axis::place_of(int pixel) const {
  const double position = std::clamp(pixel * scale + offset, least, most);
  const auto first = static_cast<int>(position);
  return {first, position > first ? first + 1 : first, static_cast<float>(position - first)};
}

std::size_t MapResampler::memory_bytes(int map_width, int width, int channels) {
  return sizeof(float) * channels * (std::size_t{2} * map_width + width);
}

MapResampler::MapResampler(Size map, int channels, const Letterbox& letterbox, Size result)
    : channels_(channels),
      size_(result),
      x_(map.width, letterbox.target.width, letterbox.left, letterbox.resized.width, result.width),
      y_(map.height, letterbox.target.height, letterbox.top, letterbox.resized.height, result.height),
      previous_(static_cast<std::size_t>(map.width) * channels),
      between_(previous_.size()),
      result_(static_cast<std::size_t>(result.width) * channels) {}

void MapResampler::add(std::span<const float> row, TakeRow take) {
  THIMBLE_CHECK(row.size() == previous_.size());
  for (; rows_out_ < size_.height && y_.place_of(rows_out_).second <= rows_in_; ++rows_out_) {
    const Place place = y_.place_of(rows_out_);
    const float* above = place.first < rows_in_ ? previous_.data() : row.data();
    for (std::size_t i = 0; i < row.size(); ++i) between_[i] = move_towards(above[i], row[i], place.share);
    float* out = result_.data();
    for (int x = 0; x < size_.width; ++x) {
      const auto [left, right, share] = x_.place_of(x);
      for (int c = 0; c < channels_; ++c)
        *out++ = move_towards(between_[left * channels_ + c], between_[right * channels_ + c], share);
    }
    take(result_);
  }
  std::ranges::copy(row, previous_.begin());
  ++rows_in_;
}

}  // namespace thimble::vision
