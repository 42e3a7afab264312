// Images whose rows can be anywhere. Channels are innermost, and a table of pointers says where each row is now.
// Concatenation, slicing and nearest upsampling only change the view, so none of them copies anything.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace thimble::conv {

using RowTable = float* const*;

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
  int image_rows = 0;  // From one image of the batch to the next.
  int row_step = 1;
  int channels = 0;
  std::ptrdiff_t offset = 0;  // In floats, as is the stride.
  std::ptrdiff_t pixel_stride = 0;
  int shift_y = 0;  // Each stored pixel repeats 2^shift times.
  int shift_x = 0;

  int table_index(int image, int y) const { return first_row + image * image_rows + (y >> shift_y) * row_step; }
  float* row(RowTable table, int image, int y) const { return table[table_index(image, y)] + offset; }
  float* pixel(RowTable table, Cursor at) const {
    return row(table, at.image, at.y) + (at.x >> shift_x) * pixel_stride;
  }
};

struct View {
  int batch = 1;
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<Segment> segments;

  // All of an image that is stored from table entry `first_row` on.
  static View whole(int first_row, int batch, int height, int width, int channels) {
    const Segment segment{.first_row = first_row, .image_rows = height, .channels = channels, .pixel_stride = channels};
    return {batch, height, width, channels, {segment}};
  }

  int rows() const { return batch * height; }
  // True if one pointer and one stride reach a whole row.
  bool is_strided() const { return segments.size() == 1 && segments[0].shift_x == 0; }
};

// Calls body(part, its first channel) for the part of each segment that lies in channels [begin, end).
template <class Body>
void for_each_segment(const View& view, int begin, int end, const Body& body) {
  int start = 0;
  for (Segment part : view.segments) {
    const int first = std::max(begin, start);
    part.offset += first - start;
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
