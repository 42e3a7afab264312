// A video::Pipe as FFmpeg reads it: forwards only, and with waits that a stop can end.
#pragma once

#include "ffmpeg/patience.h"

namespace thimble::ffmpeg {

class PipeInput {
 public:
  // Begins at the first byte that the pipe still has. Borrows both.
  PipeInput(video::Pipe& pipe, const Patience& patience);
  PipeInput(const PipeInput&) = delete;
  PipeInput& operator=(const PipeInput&) = delete;
  ~PipeInput();

  AVIOContext& bytes() { return *bytes_; }

 private:
  static int read(void* self, std::uint8_t* out, int count);

  video::Pipe& pipe_;
  const Patience& patience_;
  AVIOContext* bytes_ = nullptr;
};

}  // namespace thimble::ffmpeg
