// What an HEVC stream's memory depends on. FFmpeg reads it, and does not pass it on.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "vision/letterbox.h"

namespace thimble::ffmpeg {

// From the sequence parameter set, in section 7.3.2.2 of ITU-T H.265.
struct HevcLayout {
  int buffered_frames = 0;  // With the one that is being made.
  int least_block_side = 0;
  int tree_block_side = 0;
};

// `bytes` hold parameter sets in any framing, and the one for `coded_size` is taken.
std::optional<HevcLayout> read_hevc_layout(std::span<const std::uint8_t> bytes, vision::Size coded_size);

}  // namespace thimble::ffmpeg
