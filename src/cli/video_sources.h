// The loop over a batch that has videos or cameras: files in their order, and then all cameras together.
// It shares out the budget, reports each source's failure alone, and ends cleanly on SIGINT and SIGTERM.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "cli/batch.h"
#include "cli/video_options.h"
#include "pipeline/picture_runner.h"
#include "video/allowance.h"
#include "video/frame.h"

namespace thimble::cli {

struct VideoSource {
  std::string name;  // As it is printed, without any password.
  std::string stem;  // For the names of output files.
  bool is_live = false;
  video::Allowance& allowance;  // What is left of the budget for frames.
};

// What a command does with the frames of one source. All calls come on the thread that called run_sources().
class FrameHandler {
 public:
  virtual ~FrameHandler() = default;

  // An Error ends this source alone.
  virtual void add_frame(const video::Frame& frame, Print print_text) = 0;

  // The source has ended or failed, or the camera is lost for now. After a loss, more frames may follow.
  virtual void finish(Print /*print_text*/) {}
};

struct SourceHandlers {
  // For JPEG and PNG files. WebP, BMP and TIFF come as a source of one frame, marked `is_still`.
  std::function<void(const BatchItem&, Print)> process_picture;
  std::function<std::unique_ptr<FrameHandler>(const VideoSource&)> open_video;
  // The most that one FrameHandler holds. What it needs only during a call goes to runner.keep_free(), beforehand.
  std::size_t handler_bytes = 0;
  bool records = false;  // Each FrameHandler has a video::Recorder.
};

// For a batch that has_video(). It loads the model itself, so `runner` should not be prepared before.
// Returns the exit status.
int run_sources(const Batch& batch, const VideoOptions& options, pipeline::PictureRunner& runner,
                const SourceHandlers& handlers);

}  // namespace thimble::cli
