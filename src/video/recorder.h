// Saves the frames of one source with their boxes drawn: as MP4, or as PNG if the source is a single picture.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "media/annotate.h"
#include "video/plugin.h"

namespace thimble::video {

// A file's video is STEM.mp4, and goes on in STEM.FRAME.mp4 if its shape changes. A camera's is STEM-TIME.mp4, with
// the time of its first frame in UTC.
class Recorder {
 public:
  // `stem` includes the folder.
  Recorder(std::string stem, bool is_live, std::shared_ptr<Allowance> allowance);

  // After an AllowanceError the frames so far are kept, and a later frame may begin another file.
  void add(const Frame& frame, std::span<const media::Annotation> annotations);

  // Completes the file. A later frame begins another.
  void finish();

 private:
  std::string path_for(const Frame& first) const;

  const std::string stem_;
  const bool is_live_;
  const std::shared_ptr<Allowance> allowance_;
  std::unique_ptr<Encoder> encoder_;
  vision::Size size_;
  double pixel_aspect_ = 1;
  double next_attempt_seconds_ = 0;
};

}  // namespace thimble::video
