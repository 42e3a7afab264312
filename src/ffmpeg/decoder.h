#pragma once

#include "video/plugin.h"

namespace thimble::ffmpeg {

// Null if memory has run out.
video::Decoder* new_decoder(const video::DecoderSettings& settings) noexcept;

}  // namespace thimble::ffmpeg
