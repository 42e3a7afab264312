// The frames of one video file, or of several cameras, as a sequence of events. Every task that follows a stream
// opens it here: the stride, the choice of a hardware decoder, and what is said about an outage are the same for all.
//
// Each source gives frames, perhaps with interruptions between them, and then exactly one end:
//
//   file     frame frame frame end
//   camera   interruption frame frame interruption interruption frame(is_reconnection) ... end
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "streams/motion_gate.h"
#include "streams/stream_budget.h"
#include "streams/video_options.h"
#include "video/cameras.h"

namespace thimble::streams {

struct Source {
  std::string address;  // A camera's, with its password, a pipe's, or a regular file's path.
  std::string name;     // As it may be printed.
  std::optional<video::Outcome> surveyed;
  std::optional<VideoOptions> options;  // In place of all the feed's, but for `retries`.
};

// A camera's name has its secrets masked.
Source source_at(const std::string& address);

struct Event {
  enum class Kind {
    frame,
    // A camera is lost, and is being tried again. An outage of days is one event, unless its cause changes.
    interruption,
    end,
  };

  Kind kind = Kind::frame;
  std::size_t source = 0;
  video::FramePtr frame;
  bool is_reconnection = false;  // The first frame after an interruption.
  double still_seconds = 0;      // So long before it, nothing changed and the motion gate held frames back.
  std::string warning;           // It names the source.
  std::exception_ptr error;      // An Error, if that is why the source has ended. It does not name the source.
};

struct FeedPurpose {
  bool keeps_on_gpu = false;  // The network runs there.
  // The caller drops each frame before it asks for the next, so a camera's decoder can wait for it. Otherwise there is
  // room for one to be kept.
  bool drops_frames = false;
  // A pipe that is named as "-" or by its path is read like a file, with no frame dropped. Otherwise it is a camera,
  // which ends with its input.
  bool reads_pipes_whole = false;
  // No camera is given up. One that refuses the password or does not fit is tried again once a minute.
  bool never_gives_up = false;
};

// Throws if an option or a device's parameter is out of range. It borrows `stop`.
video::DecoderSettings decoder_settings(std::string address, const VideoOptions& options, const std::atomic<bool>& stop,
                                        FeedPurpose purpose);

class FrameFeed {
 public:
  // How long a signal or another thread may have to wait to be noticed.
  static constexpr std::chrono::milliseconds kPatience{100};

  struct Tally {
    std::int64_t frames = 0;  // Those given out.
    std::int64_t dropped = 0;
  };

  // `sources` is one file, or any number of cameras, which start to connect. It borrows `budget`, and `stop`, which
  // ends every source and may be set from any thread or a signal handler.
  FrameFeed(std::vector<Source> sources, const VideoOptions& options, const StreamBudget& budget,
            const std::atomic<bool>& stop, FeedPurpose purpose = {});

  bool is_live() const { return is_live_; }
  const std::string& name(std::size_t source) const { return states_[source].name; }
  const Tally& tally(std::size_t source) const { return states_[source].tally; }
  // For its encoder.
  const std::shared_ptr<video::Allowance>& allowance(std::size_t source) const { return states_[source].allowance; }
  // Like video::require(), but a refusal names the budget that would do for the job.
  void require(std::size_t source, const video::Outcome& outcome) const;

  // Whether every source has given its end.
  bool is_over() const;
  // Gives nothing after a frame that the stride skips, or a short wait for cameras, so that the caller can look for
  // signals. Drop each frame before asking for the next, or the budget is charged for both.
  std::optional<Event> next(std::chrono::milliseconds patience = kPatience);
  // The same, with the events that other cameras have waiting by then, for a caller that gains by batches. No source
  // has two of them, so what is said about one after its frame still holds for its next.
  std::vector<Event> next_round(std::size_t most, std::chrono::milliseconds patience = kPatience);
  // The source's next event is its end.
  void end(std::size_t source);
  // While it is set, the source's motion gate holds no frame back.
  void set_unsettled(std::size_t source, bool is_unsettled) { states_[source].is_unsettled = is_unsettled; }

 private:
  struct State {
    enum class Phase { running, ending, over };

    std::string name;
    VideoOptions options;
    Phase phase = Phase::running;
    Tally tally;
    bool has_shown_hdr = false;
    bool has_shown_driver = false;
    std::string loss;  // Its cause. Empty while frames come.
    std::shared_ptr<video::Allowance> allowance;
    std::size_t needed_bytes = 0;  // As far as is known.
    video::Outcome verdict;        // Of the survey, if the source is not even to be opened.
    std::optional<std::size_t> camera;
    std::unique_ptr<MotionGate> gate;
    bool is_unsettled = false;
    double last_seconds = 0;  // Of the last frame, whether or not it was given out.
    double still_seconds = 0;
  };

  void set_aside(std::span<const Source> sources, std::span<video::DecoderSettings> settings);
  std::optional<Event> next_from_file();
  std::optional<Event> next_end();
  std::optional<Event> camera_event(video::CameraEvent event);
  std::optional<Event> frame_event(std::size_t source, video::FramePtr frame);
  Event end_event(std::size_t source, const video::Outcome& outcome = {});

  const bool never_gives_up_;
  const StreamBudget& budget_;
  const std::atomic<bool>& stop_;
  bool is_live_ = false;
  std::vector<State> states_;
  std::unique_ptr<video::Decoder> file_;
  std::vector<std::size_t> camera_sources_;
  std::optional<video::Cameras> cameras_;
};

}  // namespace thimble::streams
