// The pictures in a pipe: one of any format, or the frames of an MJPEG stream, each as soon as it has come.
//
// Decoders read at any offset, and saving reads twice, so each is copied to disk rather than into the budget.
//
// A JPEG's end is found by following its markers, because the thumbnail inside it has an end of its own. It is a frame
// if another JPEG follows at once, or if it has a boundary before it, as a camera sends over HTTP. Phones append depth
// and gain maps to a photograph. Its index tells how many there are, and they are passed over.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "media/scratch_file.h"

namespace thimble::media {

class PipedPictures {
 public:
  // `source` is "-" for standard input, or a path.
  explicit PipedPictures(std::string source);

  // Waits for the next picture, and is false at the end. The first call is true, whatever the pipe holds.
  bool next();

  // A regular file with that picture, until the next call.
  std::string path() const { return copy_.value().path(); }
  // From 0, in a stream.
  std::optional<std::int64_t> frame() const { return is_stream_ ? std::optional(pictures_ - 1) : std::nullopt; }

 private:
  // The next `count` bytes, or fewer at the end.
  std::string_view peek(std::size_t count);
  void pass(std::uint64_t count);
  // Up to the next 0xFF. False at the end.
  bool pass_to_marker();
  bool pass_to_jpeg();
  // Returns the number of pictures that belong to it and follow it.
  std::uint64_t pass_jpeg();
  void copy_jpeg();
  bool jpeg_follows();
  void begin_copy();
  void flush();

  const std::string source_;
  const FileDescriptor pipe_;
  std::optional<ScratchFile> copy_;
  std::int64_t pictures_ = 0;
  bool is_stream_ = false;
  std::uint64_t companions_ = 0;

  bool has_ended_ = false;
  bool is_copying_ = false;
  std::uint64_t passed_bytes_ = 0;  // Since the present picture began.
  // flushed_ <= taken_ <= filled_. What lies between the first two has been passed and is yet to be copied.
  std::size_t flushed_ = 0;
  std::size_t taken_ = 0;
  std::size_t filled_ = 0;
  char buffer_[8192];
};

}  // namespace thimble::media
