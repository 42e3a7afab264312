// Several cameras, watched by one consumer. Each has a thread that decodes, reconnects, and keeps only the newest
// frame, so a slow consumer sees no backlog and a stalled camera holds up no other.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "video/plugin.h"

namespace thimble::video {

struct CameraPolicy {
  // Failed attempts in a row after which a camera is given up. If unset, none is given up once any has sent a frame.
  std::optional<int> retries;
  // The wait doubles with each failure in a row.
  double first_wait_seconds = 0.25;
  double longest_wait_seconds = 8;
  // It overrules `retries`. A camera that would be given up for its password or its size has the slow wait.
  bool never_gives_up = false;
  double slow_wait_seconds = 60;
};

struct CameraEvent {
  enum class Kind { frame, lost, given_up };

  Kind kind = Kind::frame;
  std::size_t camera = 0;
  FramePtr frame;
  Outcome outcome;  // Why it was lost or given up. A pipe whose input is over is given up as `ended`.
};

class Cameras {
 public:
  using MakeDecoder = std::function<std::unique_ptr<Decoder>(const DecoderSettings&)>;

  // Starts to connect. Each `stop` is replaced.
  Cameras(std::vector<DecoderSettings> settings, const CameraPolicy& policy, MakeDecoder make_decoder);
  Cameras(const Cameras&) = delete;
  Cameras& operator=(const Cameras&) = delete;
  ~Cameras();

  // The cameras take turns. Empty if nothing happens within `patience`.
  std::optional<CameraEvent> next(std::chrono::milliseconds patience);
  // The same, with what the other cameras have by then: at most one event of each, and `most` in all.
  std::vector<CameraEvent> next_round(std::size_t most, std::chrono::milliseconds patience);

  // Nothing more comes from it.
  void stop(std::size_t index);

 private:
  struct Camera;

  void stop_all();
  void watch(Camera& camera);
  Outcome read_until_lost(Camera& camera);
  void offer(Camera& camera, FramePtr frame);
  bool is_hopeless(const Camera& camera, const Outcome& outcome) const;
  static void note_silence(Camera& camera);
  std::optional<CameraEvent> take_event(std::span<const CameraEvent> taken = {});

  const CameraPolicy policy_;
  const MakeDecoder make_decoder_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::condition_variable has_event_;
  std::condition_variable is_stopping_;
  std::vector<std::unique_ptr<Camera>> cameras_;
  std::size_t turn_ = 0;
};

}  // namespace thimble::video
