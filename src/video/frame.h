// A decoded frame, left as its decoder laid it out. frame_rows.h reads it as upright RGB.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "media/orientation.h"
#include "vision/letterbox.h"

namespace thimble::video {

// Where the samples of one channel lie. Planar, semi-planar and packed layouts differ only in these.
struct Channel {
  const std::uint8_t* data = nullptr;
  std::ptrdiff_t stride_bytes = 0;
  int step_bytes = 1;
};

enum class Colours { rgb, bt601, bt709, bt2020, smpte240, fcc };

struct Frame {
  virtual ~Frame() = default;

  vision::Size size() const {
    return orientation.transposes ? vision::Size{stored_size.height, stored_size.width} : stored_size;
  }

  // The width of an upright pixel over its height.
  double pixel_aspect() const { return orientation.transposes ? 1 / stored_pixel_aspect : stored_pixel_aspect; }

  // The same frame in the host's memory, fetched at the first call. Null if that fails.
  virtual const Frame* on_host() const noexcept { return this; }

  vision::Size stored_size;
  double stored_pixel_aspect = 1;
  media::Orientation orientation;

  std::array<Channel, 3> channels;  // Y, U and V, or R, G and B.
  bool is_on_gpu = false;           // They are in the first GPU's primary context, and its default stream writes them.
  int chroma_shift_x = 0;           // The last two channels have a sample for each 1 << shift pixels.
  int chroma_shift_y = 0;
  int bits = 8;      // With more than 8, a sample is a 16-bit word,
  int low_bits = 0;  // and this many bits below it are unused.
  Colours colours = Colours::bt601;
  bool is_full_range = false;
  bool is_hdr = false;  // Its samples follow the PQ or HLG curve.

  bool is_still = false;     // It comes from a picture file, such as a DNG.
  std::int64_t number = 0;   // From 0. Skipped and dropped frames count, and a camera's runs on across reconnections.
  double seconds = 0;        // Since a file's first frame, or since the camera was first tried. It never goes back.
  double unix_seconds = 0;   // When a camera's frame arrived. 0 for a file.
  bool is_overdue = false;   // A camera's newer frames are already waiting to be decoded.
  std::int64_t dropped = 0;  // A camera's frames so far that a newer one replaced before they were taken.

  // FFmpeg's name for its decoder, if that wraps a driver, whose memory is in no allowance. It is never freed.
  const char* driver = nullptr;

  // What the stream says of itself, which need not be true. 0 where it does not say.
  double stated_rate = 0;  // Frames a second.
  std::int64_t stated_length = 0;
};

// It keeps the decoder's buffer alive.
using FramePtr = std::unique_ptr<Frame>;

}  // namespace thimble::video
