// Cameras that send one coded frame after another, with no container for FFmpeg to take apart.
#pragma once

#include <memory>

#include "ffmpeg/patience.h"

namespace thimble::ffmpeg {

class Capture {
 public:
  virtual ~Capture() = default;

  virtual void describe(AVCodecParameters& stream) const = 0;
  // As av_read_frame(), but for the packet's time. After AVERROR(EAGAIN) or AVERROR_EXIT it can be asked again.
  virtual int read(AVPacket& packet) = 0;
};

// Each connects, and borrows all that it gets.
std::unique_ptr<Capture> open_http_camera(const video::DecoderSettings& settings, Patience& patience);
std::unique_ptr<Capture> open_device(const video::DecoderSettings& settings, Patience& patience, Account& account);

}  // namespace thimble::ffmpeg
