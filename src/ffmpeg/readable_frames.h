// Brings a decoded frame into a form that video::Frame can describe.
#pragma once

#include "ffmpeg/libav.h"

struct SwsContext;

namespace thimble::ffmpeg {

class ReadableFrames {
 public:
  explicit ReadableFrames(bool keeps_on_gpu) : keeps_on_gpu_(keeps_on_gpu) {}
  ReadableFrames(const ReadableFrames&) = delete;
  ReadableFrames& operator=(const ReadableFrames&) = delete;
  ~ReadableFrames();

  // Fails as unsupported if this build can neither read nor convert them, so that a survey learns of it.
  static void require_known(int pixel_format);

  // The frame itself if it will do. Otherwise a copy, fetched from its device or converted.
  Owned<AVFrame> from(Owned<AVFrame> frame);

 private:
  Owned<AVFrame> converted(const AVFrame& frame);

  const bool keeps_on_gpu_;
  SwsContext* scaler_ = nullptr;
};

}  // namespace thimble::ffmpeg
