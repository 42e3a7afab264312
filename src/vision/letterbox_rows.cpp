#include "vision/letterbox_rows.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "vision/yuv.h"

namespace thimble::vision {
namespace {

// Keeps byte offsets within a row in 32 bits, and positions exact in a float.
constexpr int kMaxViewSide = 1 << 22;

std::size_t rgb_row_bytes(const PixelView& view) { return 3 * static_cast<std::size_t>(view.width); }

void convert_to_rgb(const std::uint8_t* source, PixelFormat format, int pixels, std::uint8_t* out) {
  THIMBLE_DEBUG_CHECK(!is_yuv(format));
  if (format == PixelFormat::rgb) {
    std::memcpy(out, source, 3 * static_cast<std::size_t>(pixels));
    return;
  }
  const int step = bytes_per_pixel(format);
  const int red = format == PixelFormat::bgr || format == PixelFormat::bgra ? 2 : 0;
  const int green = format == PixelFormat::grey ? 0 : 1;
  const int blue = format == PixelFormat::rgba ? 2 : 0;
  for (int x = 0; x < pixels; ++x, source += step, out += 3) {
    out[0] = source[red];
    out[1] = source[green];
    out[2] = source[blue];
  }
}

}  // namespace

Covered covered_area(const Letterbox& box) {
  const int left = std::max(box.left, 0);
  const int top = std::max(box.top, 0);
  return {left, top, std::min(box.left + box.resized.width, box.target.width) - left,
          std::min(box.top + box.resized.height, box.target.height) - top};
}

PixelView checked_view(const PixelView& view) {
  if (view.width <= 0 || view.height <= 0 || view.width > kMaxViewSide || view.height > kMaxViewSide) {
    fail("the pixel view is {} x {}; each side must be from 1 to {}", view.width, view.height, kMaxViewSide);
  }
  if (view.data == nullptr) fail("the pixel view's data is null");
  const std::ptrdiff_t row_bytes = std::ptrdiff_t{view.width} * bytes_per_pixel(view.format);
  PixelView checked = view;
  if (view.stride_bytes == 0) checked.stride_bytes = row_bytes;
  if (checked.stride_bytes > -row_bytes && checked.stride_bytes < row_bytes) {
    fail("the pixel view's stride is {} bytes, but a row of {} pixels takes {}", view.stride_bytes, view.width,
         row_bytes);
  }
  if (is_yuv(view.format)) check_yuv_layout(checked);
  return checked;
}

std::size_t LetterboxRows::memory_bytes(int target_width) {
  const std::size_t samples = 3 * static_cast<std::size_t>(target_width);
  return RowResizer::memory_bytes(target_width) + 2 * samples * (sizeof(std::int16_t) + sizeof(std::uint8_t));
}

std::size_t LetterboxRows::memory_bytes(int target_width, const PixelView& view) {
  return memory_bytes(target_width) + (is_yuv(view.format) ? rgb_row_bytes(view) : 0);
}

void LetterboxRows::reserve(int target_width) {
  const std::size_t samples = 3 * static_cast<std::size_t>(target_width);
  if (row_.size() >= samples) return;
  resizer_.reserve(target_width);
  for (ResizedRow& resized : resized_) resized.samples.assign(samples, 0);
  padding_row_.assign(samples, 0);
  row_.assign(samples, 0);
}

void LetterboxRows::start(RowSource& source, const Letterbox& box) {
  source_ = &source;
  view_ = {};
  plan(PixelFormat::rgb, {source.width(), source.height()}, box);
}

void LetterboxRows::start(const PixelView& view, const Letterbox& box) {
  source_ = nullptr;
  view_ = checked_view(view);
  const bool converts = is_yuv(view.format);
  if (converts && converted_row_.size() < rgb_row_bytes(view)) converted_row_.assign(rgb_row_bytes(view), 0);
  plan(converts ? PixelFormat::rgb : view.format, {view.width, view.height}, box);
}

void LetterboxRows::plan(PixelFormat format, Size source, const Letterbox& box) {
  THIMBLE_CHECK(source == box.source);
  reserve(box.target.width);
  row_format_ = format;
  box_ = box;
  covered_ = covered_area(box);
  THIMBLE_CHECK(covered_.width > 0 && covered_.height > 0);
  resizer_.plan(format, source.width, box.resized.width, covered_.left - box.left, covered_.width);
  for (ResizedRow& resized : resized_) resized.source_y = -1;
  std::fill(row_.begin(), row_.end(), box.fill);
  std::fill(padding_row_.begin(), padding_row_.end(), box.fill);
}

const std::uint8_t* LetterboxRows::row(int y) {
  const int last_covered = covered_.top + covered_.height - 1;
  const bool is_covered = y >= covered_.top && y <= last_covered;
  if (is_covered) make_row(y - box_.top, &row_[3 * covered_.left]);
  if (y >= last_covered && source_ != nullptr) source_->row(box_.source.height - 1);
  return is_covered ? row_.data() : padding_row_.data();
}

void LetterboxRows::make_row(int resized_y, std::uint8_t* out) {
  if (box_.resized == box_.source && box_.left >= 0 && box_.top >= 0) {
    convert_to_rgb(source_row(resized_y), row_format_, covered_.width, out);
    return;
  }
  const Tap tap = row_tap(resized_y, box_.source.height, box_.resized.height);
  const std::int16_t* above = resized_row(tap.first);
  const std::int16_t* below = tap.second_weight == 0 ? above : resized_row(tap.second);
  blend_rows(above, below, tap, 3 * covered_.width, out);
}

const std::uint8_t* LetterboxRows::source_row(int y) {
  if (source_ != nullptr) return source_->row(y);
  if (!is_yuv(view_.format)) return view_.data + y * view_.stride_bytes;
  convert_yuv_row(view_, y, converted_row_.data());
  return converted_row_.data();
}

const std::int16_t* LetterboxRows::resized_row(int source_y) {
  ResizedRow& resized = resized_[source_y % 2];
  if (resized.source_y != source_y) {
    resizer_.resize(source_row(source_y), resized.samples.data());
    resized.source_y = source_y;
  }
  return resized.samples.data();
}

std::size_t ViewRows::memory_bytes(const PixelView& view) { return rgb_row_bytes(view); }

ViewRows::ViewRows(const PixelView& view) : view_(checked_view(view)), row_(memory_bytes(view)) {}

const std::uint8_t* ViewRows::row(int y) {
  if (is_yuv(view_.format)) {
    convert_yuv_row(view_, y, row_.data());
  } else {
    convert_to_rgb(view_.data + y * view_.stride_bytes, view_.format, view_.width, row_.data());
  }
  return row_.data();
}

}  // namespace thimble::vision
