// What a file is, by its first bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "media/byte_source.h"
#include "media/picture_header.h"

namespace thimble::media {

class Signature {
 public:
  explicit Signature(const ByteSource& bytes);

  // Nothing unless it is a picture that is read.
  std::optional<Codec> codec() const;
  // In a container that begins in a fixed way, or a GIF.
  bool is_video() const;
  // Says what the file is, where it has no codec().
  [[noreturn]] void fail_as_no_picture() const;

 private:
  bool has(std::size_t at, std::string_view text) const;

  std::string start_;
};

}  // namespace thimble::media
