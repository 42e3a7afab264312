// One camera's part of the service: from its frames and outages to finished events.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "streams/motion_gate.h"
#include "watch/board.h"
#include "watch/eyes.h"
#include "watch/large_stream.h"

namespace thimble::watch {

class Lookout {
 public:
  // What it shares with the other cameras. All of it is borrowed.
  struct Office {
    Board& board;
    std::function<void(Event)> post;
    // Nothing if there is no list.
    std::function<std::optional<Verdict>(const std::string& text, double unix_seconds)> judge;
    bool takes_pictures = false;
  };

  static std::size_t memory_bytes(const Config& config, const CameraConfig& camera);

  // `index` is its place on the board.
  Lookout(const CameraConfig& config, std::size_t index, Eyes& eyes, const Office& office);
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;

  // Takes the layout and the gate from it.
  void reconfigure(const CameraConfig& config);
  void set_large_stream(std::unique_ptr<LargeStream> stream) { large_ = std::move(stream); }

  Eyes& eyes() const { return eyes_; }

  // A frame is taken in two steps, so that those of several cameras can go through a network together. The first gives
  // what its eyes are to look at, if anything: that frame, or one of the large stream. The second gets the same back.
  const video::Frame* begin_frame(const video::Frame& frame);
  void finish_frame(const video::Frame& frame, const tasks::PictureSource* sight);
  void note_loss(const std::string& cause);
  // Call it now and then, for a camera whose frames are all too late to be shown.
  void check_silence();
  void finish();

 private:
  void look_at(const tasks::PictureSource& sight);
  void stamp(const video::Frame& frame);
  void tell(Event event);
  void tell_of_subject(Event event, const Subject& subject);
  void set_lagging(bool is_lagging, std::string detail = {});
  void follow_lag();
  void show(const video::Frame& frame);

  const std::size_t index_;
  const double timeout_seconds_;
  Eyes& eyes_;
  const Office& office_;
  Narrator narrator_;
  std::optional<streams::MotionGate> gate_;
  vision::Tracker tracker_;
  std::unique_ptr<LargeStream> large_;
  video::FramePtr large_frame_;  // Between the two steps.

  Event now_;                           // With the camera and the times of the last frame.
  const video::Frame* seen_ = nullptr;  // While the network's frame is at hand.
  vision::Size size_;
  float aspect_ = 0;
  double seconds_ = 0;
  double looked_seconds_ = 0;
  bool was_wanted_ = false;
  bool is_lost_ = false;
  bool is_lagging_ = false;
  Clock::time_point last_late_;
  std::optional<Clock::time_point> last_frame_;  // Of a camera that is connected.
};

}  // namespace thimble::watch
