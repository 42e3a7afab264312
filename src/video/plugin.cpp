#include "video/plugin.h"

#include "base/plugin.h"

namespace thimble::video {

const Plugin& load_plugin() {
  static const void* const entry = load_plugin_entry(
      {.name = "thimble-ffmpeg.so",
       .entry = "thimble_plugin",
       .subject = "FFmpeg",
       .advice =
           "video, WebP, BMP and TIFF need it: install thimble-video, or build where FFmpeg's headers are installed"});
  return *static_cast<const Plugin*>(entry);
}

void require(const Outcome& outcome) {
  if (outcome.status == Status::done || outcome.status == Status::ended) return;
  if (outcome.status == Status::over_budget) throw AllowanceError(outcome);
  throw Error(outcome.cause);
}

}  // namespace thimble::video
