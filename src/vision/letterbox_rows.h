// A picture resized and padded to a network's input, one row at a time. The pixels are exactly OpenCV's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/row_source.h"
#include "thimble/pixels.h"
#include "vision/letterbox.h"
#include "vision/resize.h"

namespace thimble::vision {

// The part of the canvas that the picture covers.
struct Covered {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

Covered covered_area(const Letterbox& box);

// Throws, naming the field, unless `view` describes a picture. Returns it with a stride of 0 made explicit.
PixelView checked_view(const PixelView& view);

// One object serves any number of pictures, and allocates only when the canvas, or a YUV view, is wider than any
// before.
class LetterboxRows final : public RowSource {
 public:
  // For a RowSource.
  static std::size_t memory_bytes(int target_width);
  // For this view. A YUV one needs room for one of its rows as RGB.
  static std::size_t memory_bytes(int target_width, const PixelView& view);

  // Allocates now for canvases up to `target_width`.
  void reserve(int target_width);

  // Begins a picture of the size `box.source`, which must stay alive until its last row is taken.
  // A RowSource is read to its last row, because some damage only shows there.
  void start(RowSource& source, const Letterbox& box);
  void start(const PixelView& view, const Letterbox& box);

  int width() const override { return box_.target.width; }
  int height() const override { return box_.target.height; }
  const std::uint8_t* row(int y) override;

 private:
  struct ResizedRow {
    int source_y = -1;
    std::vector<std::int16_t> samples;
  };

  void plan(PixelFormat format, Size source, const Letterbox& box);
  void make_row(int resized_y, std::uint8_t* out);
  const std::uint8_t* source_row(int y);
  const std::int16_t* resized_row(int source_y);

  RowSource* source_ = nullptr;  // Null for a view.
  PixelView view_;
  PixelFormat row_format_ = PixelFormat::rgb;  // Of what source_row() gives.
  std::vector<std::uint8_t> converted_row_;    // For YUV views only.
  Letterbox box_;
  Covered covered_;
  RowResizer resizer_;
  ResizedRow resized_[2];  // Even source rows, and odd ones.
  std::vector<std::uint8_t> row_;
  std::vector<std::uint8_t> padding_row_;
};

// The rows of a view as RGB, at their own size. LetterboxRows takes views directly, which is faster.
class ViewRows final : public RowSource {
 public:
  static std::size_t memory_bytes(const PixelView& view);

  explicit ViewRows(const PixelView& view);

  int width() const override { return view_.width; }
  int height() const override { return view_.height; }
  const std::uint8_t* row(int y) override;

 private:
  PixelView view_;
  std::vector<std::uint8_t> row_;
};

}  // namespace thimble::vision
