#include "vision/crops.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "base/error.h"
#include "vision/resize.h"

namespace thimble::vision {
namespace {

// The first pixel and the number of pixels.
std::pair<int, int> span_of(float low, float high, float margin, int extent) {
  const float added = (high - low) * margin;
  const int first = static_cast<int>(std::clamp(low - added, 0.0F, static_cast<float>(extent - 1)));
  const int end = static_cast<int>(std::clamp(high + added, 0.0F, static_cast<float>(extent)));
  return {first, std::max(end - first, 1)};
}

}  // namespace

Region region_of(const Box& box, Margin margin, Size picture) {
  const auto [left, width] = span_of(box.x1, box.x2, margin.x, picture.width);
  const auto [top, height] = span_of(box.y1, box.y2, margin.y, picture.height);
  return {left, top, {width, height}};
}

std::size_t Crop::memory_bytes(Size size) {
  return sizeof(Crop) + 3 * static_cast<std::size_t>(size.width) * (size.height + 2 * sizeof(std::int16_t));
}

void Crop::aim(const Region& region, Size size) {
  region_ = region;
  size_ = size;
  rows_done_ = 0;
  last_taken_ = -1;
  const std::size_t samples = 3 * static_cast<std::size_t>(size.width);
  resized_.reserve(2 * samples);
  resized_.resize(2 * samples);
  rgb_.reserve(samples * size.height);
  rgb_.resize(samples * size.height);
}

int Crop::wanted_row() const {
  if (rows_done_ == size_.height) return INT_MAX;
  return region_.top + std::max(row_tap(rows_done_, region_.size.height, size_.height).first, last_taken_ + 1);
}

void Crop::take_row(const std::uint8_t* row, int y) {
  last_taken_ = y - region_.top;
  std::int16_t* out = resized_row(last_taken_);
  for (int x = 0; x < size_.width; ++x) {
    const Tap tap = column_tap(x, region_.size.width, size_.width);
    const std::uint8_t* left = row + 3 * static_cast<std::size_t>(region_.left + tap.first);
    const std::uint8_t* right = row + 3 * static_cast<std::size_t>(region_.left + tap.second);
    for (int channel = 0; channel < 3; ++channel) *out++ = blend_across(left[channel], right[channel], tap);
  }
  const int samples = 3 * size_.width;
  for (; rows_done_ < size_.height; ++rows_done_) {
    const Tap tap = row_tap(rows_done_, region_.size.height, size_.height);
    if (tap.second > last_taken_) break;
    blend_rows(resized_row(tap.first), resized_row(tap.second), tap, samples,
               &rgb_[static_cast<std::size_t>(rows_done_) * samples]);
  }
}

void cut_crops(RowSource& picture, std::span<Crop> crops) {
  for (const Crop& crop : crops) {
    THIMBLE_CHECK(crop.region_.left + crop.region_.size.width <= picture.width());
    THIMBLE_CHECK(crop.region_.top + crop.region_.size.height <= picture.height());
  }
  while (true) {
    int y = INT_MAX;
    for (const Crop& crop : crops) y = std::min(y, crop.wanted_row());
    if (y == INT_MAX) return;
    const std::uint8_t* row = picture.row(y);
    for (Crop& crop : crops) {
      if (crop.wanted_row() == y) crop.take_row(row, y);
    }
  }
}

}  // namespace thimble::vision
