// What a file is, by its first bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

class Signature {
 public:
  explicit Signature(const ByteSource& bytes);
  explicit Signature(std::string start) : start_(std::move(start)) {}

  // Nothing unless it is a picture that is read.
  std::optional<Codec> codec() const;
  // In a container that begins in a fixed way, or a GIF.
  bool is_video() const;
  // Also the formats that cameras pipe, whose beginnings say too little to pick a file out of a folder.
  bool is_piped_video() const;
  // As JPEGs do that follow each other, with or without HTTP's boundaries.
  bool may_be_mjpeg() const;
  // Says what the file is, where it has no codec().
  [[noreturn]] void fail_as_no_picture() const;

 private:
  bool has(std::size_t at, std::string_view text) const;

  std::string start_;
};

}  // namespace thimble::media
