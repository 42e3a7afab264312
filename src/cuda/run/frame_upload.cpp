#include "cuda/run/frame_upload.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "video/frame_rows.h"

namespace thimble::cuda {
namespace {

// Of the host's memory.
struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

Plane plane_of(const video::Frame& frame, int channel) {
  const auto [data, stride_bytes, step_bytes] = frame.channels[channel];
  return {data, stride_bytes, step_bytes, channel == 0 ? 0 : frame.chroma_shift_x,
          channel == 0 ? 0 : frame.chroma_shift_y};
}

Range range_of(const video::Frame& frame, int channel) {
  const Plane plane = plane_of(frame, channel);
  const auto first_row = reinterpret_cast<std::uintptr_t>(plane.data);
  const std::uintptr_t last_row = first_row + ((frame.stored_size.height - 1) >> plane.shift_y) * plane.row_bytes;
  const std::size_t last_sample = std::size_t{1} * ((frame.stored_size.width - 1) >> plane.shift_x) * plane.step_bytes;
  return {std::min(first_row, last_row), std::max(first_row, last_row) + last_sample + (frame.bits > 8 ? 2 : 1)};
}

// Calls body(range, offset on the device) for each plane, and returns the bytes of all. Interleaved channels share one.
template <class Body>
std::size_t for_each_plane(const video::Frame& frame, const Body& body) {
  std::array<Range, 3> ranges{range_of(frame, 0), range_of(frame, 1), range_of(frame, 2)};
  std::ranges::sort(ranges, {}, &Range::begin);
  std::size_t offset = 0;
  for (std::size_t next = 0; next < ranges.size();) {
    Range joined = ranges[next++];
    for (; next < ranges.size() && ranges[next].begin <= joined.end; ++next)
      joined.end = std::max(joined.end, ranges[next].end);
    body(joined, offset);
    offset += round_up(joined.end - joined.begin, Device::kAlignment);
  }
  return offset;
}

}  // namespace

std::size_t upload_bytes(const video::Frame& frame) {
  return frame.is_on_gpu ? 0 : for_each_plane(frame, [](Range, std::size_t) {});
}

Picture upload_frame(Device& device, const video::Frame& frame, std::byte* room) {
  const auto [red, blue] = video::luma_weights(frame.colours);
  Picture picture{.planes = {plane_of(frame, 0), plane_of(frame, 1), plane_of(frame, 2)},
                  .width = frame.size().width,
                  .height = frame.size().height,
                  .bits = frame.bits,
                  .low_bits = frame.low_bits,
                  .is_yuv = frame.colours != video::Colours::rgb,
                  .reverses_columns = frame.orientation.reverses_columns,
                  .reverses_rows = frame.orientation.reverses_rows,
                  .transposes = frame.orientation.transposes,
                  .matrix = {red, blue, frame.bits, frame.is_full_range}};
  if (frame.is_on_gpu) {
    device.follow_default_stream();
    return picture;
  }
  for_each_plane(frame, [&](Range range, std::size_t offset) {
    device.upload(room + offset, reinterpret_cast<const void*>(range.begin), range.end - range.begin);
    for (int channel = 0; channel < 3; ++channel) {
      const auto data = reinterpret_cast<std::uintptr_t>(frame.channels[channel].data);
      if (data >= range.begin && data < range.end)
        picture.planes[channel].data = reinterpret_cast<const std::uint8_t*>(room + offset + (data - range.begin));
    }
  });
  return picture;
}

}  // namespace thimble::cuda
