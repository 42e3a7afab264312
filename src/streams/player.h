// The frame loop of a job whose network and streams share one budget: video files one at a time, perhaps with pictures
// between them, and cameras all together. A source that fails ends alone.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "streams/frame_feed.h"
#include "streams/reporter.h"
#include "tasks/picture_task.h"

namespace thimble::streams {

// What a job does with the frames of one source. All calls come on the thread that called the Player.
class FrameHandler {
 public:
  virtual ~FrameHandler() = default;

  // An Error ends this source alone.
  virtual void add_frame(const video::Frame& frame) = 0;
  // The source has ended or failed, or the camera is lost for now. After a loss, more frames may follow.
  virtual void finish() = 0;
};

struct HandledSource {
  std::string name;  // As it is printed.
  std::string stem;  // For the names of output files.
  bool is_live = false;
  video::Allowance& allowance;  // For an encoder.
};

struct Handlers {
  std::function<std::unique_ptr<FrameHandler>(const HandledSource&)> open;
  std::size_t state_bytes = 0;  // The most that one holds between frames.
  // If each has a video::Recorder, the most results that it draws on a frame. Otherwise 0.
  std::size_t most_drawn = 0;
};

class Player {
 public:
  // Loads FFmpeg and draws the line in the budget, so `task` should not have been prepared. `cameras` is how many will
  // be watched. It borrows all that it gets by reference; `stop` is as for FrameFeed.
  Player(tasks::PictureTask& task, const VideoOptions& options, const Handlers& handlers, std::size_t cameras,
         Reporter& reporter, const std::atomic<bool>& stop);

  // Gives the network the streams' part of the budget, until the next stream.
  void turn_to_pictures();

  // Each returns when its sources have ended. WebP, BMP and TIFF come as a file of one frame, marked `is_still`.
  void play_file(const Source& file, const std::string& stem);
  void watch_cameras(std::span<const std::string> addresses);

 private:
  void claim_for_frames();
  void run(std::vector<Source> sources, std::span<const std::string> stems);
  void deliver(const Event& event, FrameFeed& feed, FrameHandler& handler);

  tasks::PictureTask& task_;
  const VideoOptions& options_;
  const Handlers& handlers_;
  const std::size_t most_handlers_;
  Reporter& reporter_;
  const std::atomic<bool>& stop_;
  budget::Claim handlers_claim_;
  budget::Claim drawing_claim_;
  std::optional<StreamBudget> budget_;
};

}  // namespace thimble::streams
