#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "thimble/error.h"
#include "thimble/export.h"

namespace thimble {

/// A frame as its decoder left it. It stays valid, and charged to its Video's budget, for as long as it is kept.
class THIMBLE_API Frame {
 public:
  Frame(Frame&&) noexcept;
  Frame& operator=(Frame&&) noexcept;
  ~Frame();

  /// Its camera's place among those of Video::cameras(); otherwise 0.
  std::size_t source() const;
  /// From 0. Frames that were skipped or dropped count.
  std::int64_t number() const;
  /// Seconds since a file's first frame; for a camera, the Unix time at which it was decoded.
  double time() const;
  /// How many of a camera's frames so far were replaced by newer ones before they were taken.
  std::int64_t dropped() const;
  /// Once turned upright.
  int width() const;
  int height() const;
  /// The width of a pixel over its height. Networks see the frame in its true proportions; sizes, results and rgb()
  /// stay in stored pixels.
  double pixel_aspect() const;
  /// A copy, upright and in packed rows. Detector, Classifier and PlateReader need none.
  std::vector<std::uint8_t> rgb() const;

 private:
  friend class Classifier;
  friend class Detector;
  friend class PlateReader;
  friend class Video;
  struct State;

  explicit Frame(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// For a fixed camera: a frame is given only when the scene changes by more than noise, light or a burnt-in clock do.
struct MotionOptions {
  float sensitivity = 0.5F;      ///< From 0 to 1.
  double heartbeat_seconds = 2;  ///< A frame is given at least this often,
  double hold_seconds = 0.5;     ///< and every frame for this long after a change.
};

struct VideoOptions {
  int stride = 1;  ///< Gives frames 0, stride, 2 * stride and so on.
  /// Bounds the decoders and the frames that are kept, but not FFmpeg's code. With 0, only a cgroup's limit does.
  std::size_t budget_bytes = 0;
  double timeout_seconds = 5;  ///< How long a camera may take to connect, or go without sending video.
  /// A camera is given up after so many new attempts in a row have failed. If unset, never, once any has worked.
  std::optional<int> retries = {};
  std::string transport = {};    ///< "tcp" or "udp". If empty, one and then the other.
  std::string hwaccel = "auto";  ///< Or "none", "cuda", "vaapi", "drm", "v4l2m2m" or "jetson".
  /// Told of a lost camera, a damaged file or HDR, on the thread that reads. Passwords are masked.
  std::function<void(std::string_view)> on_warning = {};
  /// In place of the stream's tags: "bt601", "bt709", "bt2020", "smpte240" or "fcc", and "limited" or "full".
  std::string color_matrix = "auto";
  std::string color_range = "auto";
  /// Certificates in PEM. That of an rtsps or https camera must be one of them, or signed by one.
  std::string ca_file = {};
  double poll_seconds = 0.5;  ///< From one request to a snapshot address to the next.
  /// If set, frames in which nothing changes are skipped. Vehicles gets every frame while a plate is unsettled.
  std::optional<MotionOptions> motion = {};
  /// FFmpeg's decoders to use and no others, as in "h264_nvmpi,hevc_nvmpi". The first for the codec that opens is
  /// taken.
  std::string decoder = {};
};

/// The frames of a video file, a pipe, or cameras. It needs the FFmpeg plug-in. A file or a pipe gives every frame. A
/// camera gives its newest, and reconnects by itself. One thread at a time may read.
class THIMBLE_API Video {
 public:
  /// A path, "-" for standard input, or a camera: rtsp(s)://, http(s)://, /dev/videoN or pipe://. A bad file throws
  /// here.
  explicit Video(const std::string& source, const VideoOptions& options = {});
  /// They take turns, and one that stalls holds up no other.
  static Video cameras(const std::vector<std::string>& addresses, const VideoOptions& options = {});
  Video(Video&&) noexcept;
  Video& operator=(Video&&) noexcept;
  ~Video();

  /// Waits for a frame, and gives nothing once every source has ended. A source that fails throws Error or BudgetError,
  /// once and with its name; other cameras go on at the next call.
  std::optional<Frame> next();
  /// The same, with the frames that the other cameras have by then, for Detector::detect_frames(). No camera gives
  /// two, and a file gives one at a time. Empty at the end.
  std::vector<Frame> next_of_each();

  /// Frames a second, and their number, as a file states them before any stride. 0 if it does not, and for cameras.
  double rate() const;
  std::int64_t length() const;

  /// Ends every source. Safe to call from another thread while next() waits.
  void stop();

 private:
  friend class Vehicles;
  struct State;

  explicit Video(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace thimble
