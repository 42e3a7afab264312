// What the FFmpeg plug-in offers. FFmpeg brings over a hundred libraries with it, so only a run that has video loads
// it. The program and the plug-in each have their own C++ runtime, so no exception crosses between them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_size.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/row_source.h"
#include "media/source_kind.h"
#include "thimble/error.h"
#include "video/allowance.h"
#include "video/device_request.h"
#include "video/frame.h"
#include "video/pipe.h"

namespace thimble::video {

enum class Status {
  done,
  ended,  // There are no more frames, or the caller asked to stop.
  failed,
  denied,  // The camera refused the user name or the password.
  // This build of FFmpeg lacks the protocol, demuxer or codec, and another may have it. A file of no format at all
  // looks the same.
  unsupported,
  over_budget,
};

// How much of a stream has been read.
struct Extent {
  std::int64_t packets = 0;
  std::size_t largest_packet_bytes = 0;
  bool is_whole = false;
};

// What a stream takes from its allowance, as far as its headers tell.
struct Need {
  vision::Size size;
  std::size_t least_bytes = 0;     // A decoder is refused with less.
  std::size_t ample_bytes = 0;     // With room for larger packets than have been seen. A named budget has this much.
  std::size_t frame_bytes = 0;     // For each of DecoderSettings::spare_frames.
  std::size_t encoding_bytes = 0;  // For an encoder of its frames.
  Extent extent;
  // False if nothing tells, as for a frame that never ends. The sizes are then what it had come to when it was stopped.
  bool is_known = true;
};

inline std::string describe_decoding(const Need& need) {
  return format("decoding {} x {} takes {}", need.size.width, need.size.height, format_byte_size(need.ample_bytes));
}

struct Outcome {
  Status status = Status::done;
  std::string cause;                  // It never holds the address.
  Need need;                          // From a survey, or if over budget.
  bool awaits_system_ffmpeg = false;  // It is over budget only until that is loaded; see fallback.h.
};

// From a camera, one frame waits for the network and another is in it, while the decoder goes on.
inline constexpr int kLiveKeptFrames = 2;

struct DecoderSettings {
  std::string address;  // A camera's, or a file's path.
  bool is_live = false;
  media::CameraKind kind = media::CameraKind::none;  // A pipe need not be live.
  DeviceRequest device;
  std::shared_ptr<Pipe> pipe;
  std::string ca_file;                 // If set, a camera's certificate must be one in it, or signed by one.
  double poll_seconds = 0;             // From one request for a snapshot to the next.
  int stride = 1;                      // For Cameras. A decoder gives every frame.
  std::string transport;               // "tcp", "udp", or empty for one and then the other.
  std::string hardware = "none";       // Or "auto", or a kind of device. Software is always the fallback.
  std::vector<std::string> decoders;   // FFmpeg's names. If there are any, no other is tried.
  bool keeps_on_gpu = false;           // Frames that NVDEC decodes are not fetched; see Frame::is_on_gpu.
  bool prefers_system_ffmpeg = false;  // For a device that the lean one lacks.
  double timeout_seconds = 5;          // For connecting to a camera, for each of its packets, and for one that decodes.
  const std::atomic<bool>* stop = nullptr;
  std::shared_ptr<Allowance> allowance = std::make_shared<Allowance>();
  int kept_frames = 0;  // The most that the caller holds while the decoder goes on.
  // If set, another thread gives frames back by itself. A decoder that can wait for that needs no memory for the kept
  // frames, and takes some for at most so many.
  std::optional<int> spare_frames;
  Extent extent;  // As a survey found it.
};

inline bool uses_tls(std::string_view address) {
  const std::string scheme = lower_case(address.substr(0, address.find(':') + 1));
  return scheme == "rtsps:" || scheme == "https:";
}

class Decoder {
 public:
  virtual ~Decoder() = default;

  // The first call opens the source. Frames are numbered and timed from the first, and may outlive the decoder.
  virtual Outcome next(FramePtr& frame) noexcept = 0;

  // In place of next(): opens the source and reads its headers, and about `scan_bytes` more of a file. It allocates no
  // frame, and gives the Need even where the allowance has no room for the codec.
  virtual Outcome survey(std::size_t scan_bytes) noexcept = 0;

  // Whether anything so far could not be decoded as it stood.
  virtual bool met_damage() const noexcept = 0;
};

struct EncoderSettings {
  std::string path;
  // It has its name from the start, so that all but the last seconds survive a power cut.
  bool is_live = false;
  std::shared_ptr<Allowance> allowance;
  double pixel_aspect = 1;
};

// Writes an MP4 file, in fragments.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // The first call makes the file and sets its size for good. `rows` must not throw.
  virtual Outcome add(RowSource& rows, double seconds) noexcept = 0;
  virtual Outcome finish() noexcept = 0;
};

struct Plugin {
  const char* version;  // It must be the program's: this interface is private, and changes.
  Decoder* (*new_decoder)(const DecoderSettings&) noexcept;
  Encoder* (*new_encoder)(const EncoderSettings&) noexcept;
  const char* (*ffmpeg_version)();
};

// Loads it on the first call; builds.h says which. Throws if it or FFmpeg is missing.
const Plugin& load_plugin();

// Only who made the allowance can say what budget would do.
struct AllowanceError : Error {
  explicit AllowanceError(const Outcome& refusal) : Error(refusal.cause), outcome(refusal) {}

  Outcome outcome;
};

// Throws Error or AllowanceError, unless the status is `done` or `ended`.
void require(const Outcome& outcome);

}  // namespace thimble::video
