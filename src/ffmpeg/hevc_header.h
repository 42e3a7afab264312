// What an HEVC stream's memory depends on. FFmpeg passes on only some of it, and only once it has made its tables.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "vision/letterbox.h"

namespace thimble::ffmpeg {

// From the sequence parameter set, in section 7.3.2.2 of ITU-T H.265.
struct HevcLayout {
  vision::Size size;        // As it is shown.
  int chroma_format = 0;    // Grey, 4:2:0, 4:2:2 or 4:4:4.
  bool is_deep = false;     // More than 8 bits.
  int buffered_frames = 0;  // With the one that is being made.
  int least_block_side = 0;
  int tree_block_side = 0;
};

// `configuration` is the codec's extradata, which also says how packets are framed. Most packets have no layout.
std::optional<HevcLayout> hevc_layout_in_configuration(std::span<const std::uint8_t> configuration);
std::optional<HevcLayout> hevc_layout_in_packet(std::span<const std::uint8_t> packet,
                                                std::span<const std::uint8_t> configuration);

}  // namespace thimble::ffmpeg
