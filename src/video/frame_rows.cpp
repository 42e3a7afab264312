#include "video/frame_rows.h"

#include <cstring>

#include "base/error.h"
#include "vision/yuv.h"

namespace thimble::video {
namespace {

// One channel along an upright row, which is a row or a column of the stored frame.
struct Line {
  const std::uint8_t* start;
  std::ptrdiff_t step_bytes;
  int shift;
};

struct Walk {
  std::array<Line, 3> lines;
  int first;
  int direction;
  int pixels;
};

Walk walk_of(const Frame& frame, int y) {
  const media::Orientation turn = frame.orientation;
  const vision::Size size = frame.size();
  const bool is_backwards = turn.transposes ? turn.reverses_rows : turn.reverses_columns;
  const bool is_upside_down = turn.transposes ? turn.reverses_columns : turn.reverses_rows;
  const int across = is_upside_down ? size.height - 1 - y : y;
  Walk walk{.first = is_backwards ? size.width - 1 : 0, .direction = is_backwards ? -1 : 1, .pixels = size.width};
  for (int c = 0; c < 3; ++c) {
    const auto [data, stride_bytes, step_bytes] = frame.channels[c];
    const int shift_x = c == 0 ? 0 : frame.chroma_shift_x;
    const int shift_y = c == 0 ? 0 : frame.chroma_shift_y;
    walk.lines[c] = turn.transposes ? Line{data + (across >> shift_x) * step_bytes, stride_bytes, shift_y}
                                    : Line{data + (across >> shift_y) * stride_bytes, step_bytes, shift_x};
  }
  return walk;
}

template <class Sample, class Store>
void for_each_pixel(const Frame& frame, int y, std::uint8_t* out, Store store) {
  const Walk walk = walk_of(frame, y);
  const auto sample = [low_bits = frame.low_bits, top = (1 << frame.bits) - 1](const Line& line, int at) -> int {
    Sample word;
    std::memcpy(&word, line.start + (at >> line.shift) * line.step_bytes, sizeof word);
    return sizeof word == 1 ? word : (word >> low_bits) & top;
  };
  for (int x = 0, at = walk.first; x < walk.pixels; ++x, at += walk.direction, out += 3) {
    store(sample(walk.lines[0], at), sample(walk.lines[1], at), sample(walk.lines[2], at), out);
  }
}

template <class Sample>
void convert_row(const Frame& frame, int y, std::uint8_t* row) {
  if (frame.colours == Colours::rgb) {
    for_each_pixel<Sample>(frame, y, row, [extra = frame.bits - 8](int red, int green, int blue, std::uint8_t* out) {
      out[0] = static_cast<std::uint8_t>(red >> extra);
      out[1] = static_cast<std::uint8_t>(green >> extra);
      out[2] = static_cast<std::uint8_t>(blue >> extra);
    });
    return;
  }
  const vision::YuvMatrix matrix(luma_weights(frame.colours), frame.bits, frame.is_full_range);
  for_each_pixel<Sample>(frame, y, row,
                         [matrix](int luma, int u, int v, std::uint8_t* out) { matrix.convert(luma, u, v, out); });
}

}  // namespace

std::array<double, 2> luma_weights(Colours colours) {
  switch (colours) {
    case Colours::bt709:
      return {0.2126, 0.0722};
    case Colours::bt2020:
      return {0.2627, 0.0593};
    case Colours::smpte240:
      return {0.212, 0.087};
    case Colours::fcc:
      return {0.30, 0.11};
    default:
      return vision::kBt601;
  }
}

FrameRows::FrameRows(const Frame& frame) : frame_(frame), row_(3 * static_cast<std::size_t>(frame.size().width)) {}

const std::uint8_t* FrameRows::row(int y) {
  const Frame* frame = frame_.on_host();
  if (frame == nullptr) fail("cannot fetch a frame from the GPU");
  if (frame->bits == 8) {
    convert_row<std::uint8_t>(*frame, y, row_.data());
  } else {
    convert_row<std::uint16_t>(*frame, y, row_.data());
  }
  return row_.data();
}

}  // namespace thimble::video
