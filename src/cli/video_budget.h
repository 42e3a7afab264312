// Shares a budget out between the model and the decoders. They run at once, and a camera may ask for more at any
// time, so the line between them is drawn once, before any stream is opened.
#pragma once

#include <cstddef>
#include <optional>

#include "pipeline/picture_runner.h"
#include "video/plugin.h"

namespace thimble::cli {

class VideoBudget {
 public:
  // Loads FFmpeg, if it is there, and measures the process. `other_bytes` are the command's own.
  VideoBudget(pipeline::PictureRunner& runner, std::size_t other_bytes);

  video::Allowance& allowance() { return *allowance_; }

  // Each leaves the model the room that such a source does not need.
  void turn_to_pictures() { runner_.set_aside(0); }
  void turn_to_video();

  // Like video::require(), but a refusal names the budget that would do. `records` counts an encoder in.
  void require(const video::Outcome& outcome, bool records) const;

 private:
  pipeline::PictureRunner& runner_;
  const std::size_t other_bytes_;
  const std::size_t kept_free_bytes_;
  std::size_t least_bytes_ = 0;  // For everything but the streams, with the smallest plan.
  std::optional<video::Allowance> allowance_;
};

}  // namespace thimble::cli
