// A pipe that several decoders read in turn. A survey, and a lean FFmpeg that lacks the codec, each take the stream's
// first bytes, which the next decoder cannot do without. So those are kept, in a file outside the resident set, until a
// decoder has made a frame of them. And the pipe stays open between decoders, or its writer would get SIGPIPE.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace thimble::video {

// The plug-in calls it too, so it throws nothing. One thread at a time may use it.
class Pipe {
 public:
  virtual ~Pipe() = default;

  // Opens it if need be, and goes back to the first byte that is kept. Returns an errno, or 0.
  virtual int rewind() noexcept = 0;
  // Returns a count, 0 at the end, or minus an errno: EAGAIN if nothing has come within a tenth of a second.
  virtual int read(std::span<std::uint8_t> out) noexcept = 0;
  // What has been read is not read again.
  virtual void stop_keeping() noexcept = 0;
  // Whether all that it will ever give has been read, and is not kept.
  virtual bool is_spent() const noexcept = 0;

  // FFmpeg's name for the format, once a decoder has found it. A later one joins where it is hard to tell.
  char format[64] = {};
};

// The process's one Pipe for `source`, which is "-" or a path. A spent one is replaced.
std::shared_ptr<Pipe> shared_pipe(const std::string& source);
// The pipe closes with those who hold it now.
void stop_sharing(const std::shared_ptr<Pipe>& pipe);

}  // namespace thimble::video
