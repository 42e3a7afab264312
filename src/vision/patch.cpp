#include "vision/patch.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"

namespace thimble::vision {
namespace {

struct Neighbours {
  std::size_t first;
  std::size_t second;
  float share;  // Of the second.
};

// `position` counts from the edge of the first of `count` samples.
Neighbours neighbours_of(float position, int count) {
  const float from_centre = std::clamp(position - 0.5F, 0.0F, static_cast<float>(count - 1));
  const int first = static_cast<int>(from_centre);
  return {static_cast<std::size_t>(first), static_cast<std::size_t>(std::min(first + 1, count - 1)),
          from_centre - static_cast<float>(first)};
}

}  // namespace

std::size_t Patch::memory_bytes(Size largest) { return sizeof(Patch) + 3 * sizeof(std::uint32_t) * largest.width; }

Patch::Patch(Size largest) : largest_(largest) {
  THIMBLE_CHECK(largest.width > 0 && largest.height > 0);
  sums_.reserve(3 * static_cast<std::size_t>(largest.width));
}

std::size_t Patch::aim(const Box& box, Size picture) {
  picture_ = picture;
  region_ = region_of({box.x1 - 1, box.y1 - 1, box.x2 + 2, box.y2 + 2}, {}, picture);
  factor_ = {divide_up(region_.size.width, largest_.width), divide_up(region_.size.height, largest_.height)};
  THIMBLE_CHECK(std::int64_t{factor_.width} * factor_.height <= UINT32_MAX / 256);
  size_ = {divide_up(region_.size.width, factor_.width), divide_up(region_.size.height, factor_.height)};
  sums_.assign(3 * static_cast<std::size_t>(size_.width), 0);
  return sums_.size() * size_.height;
}

void Patch::keep_in(std::span<std::uint8_t> pixels) {
  THIMBLE_CHECK(pixels.size() == sums_.size() * size_.height);
  rgb_ = pixels;
}

// The last column and the last row may be the means of fewer pixels than the others.
void Patch::take_row(const std::uint8_t* row, int y) {
  const std::uint8_t* pixel = row + 3 * static_cast<std::size_t>(region_.left);
  const int rows_summed = y % factor_.height + 1;
  const bool is_last = rows_summed == factor_.height || y + 1 == region_.size.height;
  std::uint8_t* out = &rgb_[y / factor_.height * sums_.size()];
  if (factor_ == Size{1, 1}) {
    std::copy_n(pixel, sums_.size(), out);
    return;
  }
  std::uint32_t* sum = sums_.data();
  for (int x = 0; x < region_.size.width; x += factor_.width, sum += 3) {
    const int columns = std::min(factor_.width, region_.size.width - x);
    for (int column = 0; column < columns; ++column) {
      for (int channel = 0; channel < 3; ++channel) sum[channel] += *pixel++;
    }
    if (!is_last) continue;
    const auto count = static_cast<std::uint32_t>(columns * rows_summed);
    for (int channel = 0; channel < 3; ++channel) {
      *out++ = static_cast<std::uint8_t>((sum[channel] + count / 2) / count);
      sum[channel] = 0;
    }
  }
}

std::array<float, 3> Patch::colour_at(Point position) const {
  const auto [x, y] = position;
  std::array<float, 3> colour{};
  if (!(x >= 0 && y >= 0 && x <= static_cast<float>(picture_.width) && y <= static_cast<float>(picture_.height)))
    return colour;
  const Neighbours across =
      neighbours_of((x - static_cast<float>(region_.left)) / static_cast<float>(factor_.width), size_.width);
  const Neighbours down =
      neighbours_of((y - static_cast<float>(region_.top)) / static_cast<float>(factor_.height), size_.height);
  for (std::size_t channel = 0; channel < 3; ++channel) {
    const auto in_row = [&](std::size_t row) {
      const std::uint8_t* samples = &rgb_[row * sums_.size() + channel];
      const float left = samples[3 * across.first];
      return left + (static_cast<float>(samples[3 * across.second]) - left) * across.share;
    };
    const float above = in_row(down.first);
    colour[channel] = above + (in_row(down.second) - above) * down.share;
  }
  return colour;
}

void cut_patches(RowSource& picture, std::span<Patch> patches) {
  const Size size{picture.width(), picture.height()};
  for (const Patch& patch : patches) THIMBLE_CHECK(patch.picture_ == size);
  for (int y = 0; y < picture.height(); ++y) {
    const std::uint8_t* row = nullptr;
    for (Patch& patch : patches) {
      const int own = y - patch.region_.top;
      if (own < 0 || own >= patch.region_.size.height) continue;
      if (row == nullptr) row = picture.row(y);
      patch.take_row(row, own);
    }
  }
}

}  // namespace thimble::vision
