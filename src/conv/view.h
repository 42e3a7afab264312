// Images whose rows can be anywhere. Channels are innermost, and one table of pointers says where each row of each
// stored image is now. A view says which entries of that table, and which bytes of those rows, make up an image:
//
//   pixel (y, x) of a segment = table[first_row + (y >> shift_y) * row_step] + offset_bytes
//                               + (x >> shift_x) * pixel_stride_bytes
//
// So Concat lists the segments of its inputs, Slice changes offsets and steps, and nearest upsampling adds to the
// shifts. None of them copies anything. For example, with A stored as 20 x 20 x 64 floats from entry 0 and B as
// 40 x 40 x 32 from entry 20, Concat(Upsample(A), the second half of B's channels) is a view of 40 x 40 x 80:
//
//   {first_row 0,  channels 64, offset_bytes 0,  pixel_stride_bytes 256, shift_y 1, shift_x 1}
//   {first_row 20, channels 16, offset_bytes 64, pixel_stride_bytes 128}
//
// Nothing that places rows needs to know their type. Code that reads them names a type, and debug builds check it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/check.h"
#include "conv/element.h"

namespace thimble::conv {

using RowTable = std::byte* const*;

// Half-open. The rows of a batch are numbered through: row y of image n is n * height + y.
struct Rows {
  int begin = 0;
  int end = 0;

  int count() const { return end - begin; }
  bool operator==(const Rows&) const = default;
};

// A pixel of a view.
struct Cursor {
  int image = 0;
  int y = 0;
  int x = 0;
};

// Some of a view's channels, all from one stored image.
struct Segment {
  int first_row = 0;   // Where the view's row 0 is in the row table.
  int image_rows = 0;  // From one image of the batch to the next. 0 repeats one image, as a step of 0 does one row.
  int row_step = 1;
  int channels = 0;
  std::ptrdiff_t offset_bytes = 0;
  std::ptrdiff_t pixel_stride_bytes = 0;
  int shift_y = 0;  // Each stored pixel repeats 2^shift times.
  int shift_x = 0;
  Element element;

  bool operator==(const Segment&) const = default;

  int table_index(int image, int y) const { return first_row + image * image_rows + (y >> shift_y) * row_step; }

  template <class T>
  T* row(RowTable table, int image, int y) const {
    THIMBLE_DEBUG_CHECK(element.is<T>() && image >= 0 && y >= 0);
    return reinterpret_cast<T*>(table[table_index(image, y)] + offset_bytes);
  }
  std::byte* bytes_at(RowTable table, Cursor at) const {
    THIMBLE_DEBUG_CHECK(at.image >= 0 && at.y >= 0 && at.x >= 0);
    return table[table_index(at.image, at.y)] + offset_bytes + (at.x >> shift_x) * pixel_stride_bytes;
  }

  template <class T>
  T* pixel(RowTable table, Cursor at) const {
    THIMBLE_DEBUG_CHECK(element.is<T>());
    return reinterpret_cast<T*>(bytes_at(table, at));
  }

  // From one stored pixel to the next in values of T, which is how the kernels count.
  template <class T>
  std::ptrdiff_t pixel_stride() const {
    THIMBLE_DEBUG_CHECK(element.is<T>() && pixel_stride_bytes >= 0 && pixel_stride_bytes % sizeof(T) == 0);
    return static_cast<std::ptrdiff_t>(static_cast<std::size_t>(pixel_stride_bytes) / sizeof(T));
  }
};

// A stored pixel is padded to whole words of four bytes, which is what the dot kernels take at a time.
inline std::ptrdiff_t pixel_bytes(int channels, Element element) { return (channels * element.bytes() + 3) / 4 * 4; }

struct View {
  int batch = 1;
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<Segment> segments;

  // All of an image that is stored from table entry `first_row` on.
  static View whole(int first_row, int batch, int height, int width, int channels, Element element = {}) {
    const Segment segment{.first_row = first_row,
                          .image_rows = height,
                          .channels = channels,
                          .pixel_stride_bytes = pixel_bytes(channels, element),
                          .element = element};
    return {batch, height, width, channels, {segment}};
  }

  int rows() const { return batch * height; }
  // True if one pointer and one stride reach a whole row.
  bool is_strided() const { return segments.size() == 1 && segments[0].shift_x == 0; }
  // True if there is nothing between one pixel and the next either.
  bool is_packed() const {
    return is_strided() && segments[0].pixel_stride_bytes == pixel_bytes(channels, segments[0].element);
  }
  // True if some segment is upsampled along x, so that no one stride walks its row.
  bool repeats_columns() const {
    return std::ranges::any_of(segments, [](const Segment& segment) { return segment.shift_x != 0; });
  }
  // True if a pixel is runs of words of one element, with padding only at its end.
  bool is_in_words() const {
    return std::ranges::all_of(segments, [&](const Segment& segment) {
      const bool is_whole = &segment == &segments.back() || segment.channels * segment.element.bytes() % 4 == 0;
      return segment.element == segments[0].element && segment.offset_bytes % 4 == 0 && is_whole;
    });
  }

  template <class T>
  bool holds() const {
    return std::ranges::all_of(segments, [](const Segment& segment) { return segment.element.is<T>(); });
  }
};

// Calls body(part, its first channel) for the part of each segment that lies in channels [begin, end).
template <class Body>
void for_each_segment(const View& view, int begin, int end, const Body& body) {
  int start = 0;
  for (Segment part : view.segments) {
    const int first = std::max(begin, start);
    part.offset_bytes += (first - start) * part.element.bytes();
    start += part.channels;
    part.channels = std::min(end, start) - first;
    if (part.channels > 0) body(part, first);
  }
}

// The pixel that comes `pixels` after the start of `row`, reading row by row.
inline Cursor cursor_at(const View& view, int row, int pixels = 0) {
  row += pixels / view.width;
  return {row / view.height, row % view.height, pixels % view.width};
}

// Cuts `pixels` pixels from `at` on at the ends of rows, and calls body(start, length, pixels before it) for each
// piece. Returns the pixel after the last.
template <class Body>
Cursor for_each_row_piece(const View& view, Cursor at, int pixels, const Body& body) {
  for (int done = 0; done < pixels;) {
    const int length = std::min(pixels - done, view.width - at.x);
    body(at, length, done);
    done += length;
    at.x += length;
    if (at.x < view.width) break;
    at = at.y + 1 < view.height ? Cursor{at.image, at.y + 1, 0} : Cursor{at.image + 1, 0, 0};
  }
  return at;
}

}  // namespace thimble::conv
