#pragma once

#include "video/plugin.h"

namespace thimble::ffmpeg {

// Null if memory has run out.
video::Encoder* new_encoder(const video::EncoderSettings& settings) noexcept;

}  // namespace thimble::ffmpeg
