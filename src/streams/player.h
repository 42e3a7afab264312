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
#include "streams/source_list.h"
#include "tasks/batch_budget.h"

namespace thimble::streams {

// What a job does with the frames of one source. All calls come on the thread that called the Player.
class FrameHandler {
 public:
  virtual ~FrameHandler() = default;

  // An Error ends this source alone, but for a camera that has worked, an AllowanceError is only a warning.
  // `picture` is the same frame, to be given to the Player's task, which may have begun on it.
  virtual void add_frame(const video::Frame& frame, const tasks::PictureSource& picture) = 0;
  // The source has ended or failed, or the camera is lost for now. After a loss, more frames may follow.
  virtual void finish() = 0;

  // For a motion gate. The first comes before a frame, with the time that was skipped since the last, in which all
  // stayed where it was. The second is asked after each, and no frame is skipped while it is true.
  virtual void pass_still_time(double seconds) = 0;
  virtual bool is_unsettled() const = 0;
};

struct HandledSource {
  std::string name;  // As it is printed.
  std::string stem;  // For the names of output files.
  bool is_live = false;
  bool is_piped = false;
  std::shared_ptr<video::Allowance> allowance;  // For an encoder.
};

struct Handlers {
  std::function<std::unique_ptr<FrameHandler>(const HandledSource&)> open;
  std::size_t state_bytes = 0;  // The most that one holds between frames.
  // If each has a video::Recorder, the most results that it draws on a frame. Otherwise 0.
  std::size_t most_drawn = 0;
};

class Player {
 public:
  // Loads FFmpeg, surveys the sources and draws the line in the budget, so `task` should not have been prepared.
  // `pictures` is for those of the list. It borrows all that it gets by reference; `stop` is as for FrameFeed.
  Player(tasks::PictureTask& task, const SourceList& sources, tasks::BatchBudget& pictures, const VideoOptions& options,
         const Handlers& handlers, Reporter& reporter, const std::atomic<bool>& stop);

  const StreamBudget& budget() const { return *budget_; }
  // The most that the ledger has expected at any frame or picture.
  std::size_t expected_peak_bytes() const { return expected_peak_bytes_; }

  // Gives the network the streams' part of the budget, and calls `process`.
  void play_picture(FunctionRef<void()> process);

  // Each returns when its sources have ended. A camera's raw picture comes as a file of one frame, marked `is_still`.
  // `index` is the file's in the list.
  void play_file(std::size_t index, Source file, const std::string& stem);
  void watch_cameras();

 private:
  struct Lane {
    std::unique_ptr<FrameHandler> handler;
    bool has_worked = false;
    std::string complaint;  // Why its encoder was last refused.
  };

  FeedPurpose purpose() const;
  StreamJob survey_sources();
  void claim_for_frames();
  void claim_for_pictures();
  void count_pictures_in();
  void run(std::vector<Source> sources, std::span<const std::string> stems);
  void deliver(const Event& event, const tasks::PictureSource* picture, FrameFeed& feed, Lane& lane);
  void handle(const Event& event, const tasks::PictureSource* picture, const FrameFeed& feed, Lane& lane);

  tasks::PictureTask& task_;
  const SourceList& sources_;
  tasks::BatchBudget& pictures_;
  const VideoOptions& options_;
  const Handlers& handlers_;
  Reporter& reporter_;
  const std::atomic<bool>& stop_;
  budget::Claim handlers_claim_;
  budget::Claim drawing_claim_;
  std::vector<std::size_t> videos_;       // Their places in the list, if there was a survey.
  std::vector<video::Outcome> surveyed_;  // Of those, and then of the cameras.
  std::size_t expected_peak_bytes_ = 0;
  std::optional<StreamBudget> budget_;
};

}  // namespace thimble::streams
