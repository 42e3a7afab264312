// A segment's pixels as the narrow kernels take them.
#pragma once

#include "conv/view.h"
#include "kernels/narrow.h"

namespace thimble::conv {

// From `channel` of the pixel at `at` on. The segment does not hold floats.
template <class Byte>
kernels::NarrowPixels<Byte> narrow_pixels(const Segment& segment, RowTable table, Cursor at, int channel = 0) {
  const Element& element = segment.element;
  THIMBLE_DEBUG_CHECK(element.is<std::uint8_t>() || element == kHalfElement);
  return {segment.bytes_at(table, at) + channel * element.bytes(), segment.pixel_stride_bytes,
          element.is<std::uint8_t>(), element.scale, element.zero_point};
}

// Copies consecutive stored pixels of a segment of any type, as floats.
inline void copy_as_floats(const kernels::KernelSet& kernels, const Segment& segment, RowTable table, Cursor at,
                           int pixels, kernels::Target out) {
  const kernels::Block block{pixels, segment.channels};
  if (segment.element.is<float>()) {
    kernels.unary({}, block, {segment.pixel<float>(table, at), segment.pixel_stride<float>()}, out);
  } else {
    kernels.narrow->widen(block, narrow_pixels<const std::byte>(segment, table, at), out);
  }
}

}  // namespace thimble::conv
