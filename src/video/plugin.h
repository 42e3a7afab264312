// What the FFmpeg plug-in offers. FFmpeg brings over a hundred libraries with it, so only a run that has video loads
// it. The program and the plug-in each have their own C++ runtime, so no exception crosses between them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/byte_size.h"
#include "base/row_source.h"
#include "thimble/error.h"
#include "video/allowance.h"
#include "video/frame.h"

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

struct Outcome {
  Status status = Status::done;
  std::string cause;             // It never holds the address.
  std::size_t needed_bytes = 0;  // If over budget, the least that the whole allowance would have to be,
  vision::Size size;             // and the frames' size.
};

// What an encoder takes from the allowance: measured for x264, with its code.
inline std::size_t encoding_bytes(vision::Size size) { return 8 * kMiB + std::size_t{26} * size.width * size.height; }

struct DecoderSettings {
  std::string address;  // A camera's, or a file's path.
  bool is_live = false;
  std::string transport;          // "tcp", "udp", or empty for one and then the other.
  std::string hardware = "none";  // Or "auto", or a kind of device. Software is always the fallback.
  bool keeps_on_gpu = false;      // Frames that NVDEC decodes are not fetched; see Frame::is_on_gpu.
  double timeout_seconds = 5;     // For connecting to a camera, and for each of its packets of video.
  const std::atomic<bool>* stop = nullptr;
  Allowance* allowance = nullptr;  // It outlives the decoder and its frames.
};

class Decoder {
 public:
  virtual ~Decoder() = default;

  // The first call opens the source. Frames are numbered and timed from the first, and may outlive the decoder.
  virtual Outcome next(FramePtr& frame) noexcept = 0;

  // Whether anything so far could not be decoded as it stood.
  virtual bool met_damage() const noexcept = 0;
};

struct EncoderSettings {
  std::string path;
  // Written in fragments, so that all but the last seconds survive a power cut.
  bool is_live = false;
  Allowance* allowance = nullptr;
};

// Writes an MP4 file.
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
};

// Loads it on the first call. Throws if it or FFmpeg is missing.
const Plugin& load_plugin();

// Only who made the allowance can say what budget would do.
struct AllowanceError : Error {
  explicit AllowanceError(const Outcome& refusal) : Error(refusal.cause), outcome(refusal) {}

  Outcome outcome;
};

// Throws Error or AllowanceError, unless the status is `done` or `ended`.
void require(const Outcome& outcome);

}  // namespace thimble::video
