// What a DeepStack client sends: a picture and a few fields. Nothing here touches a socket or a file.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "server/intake/multipart.h"

namespace thimble::server {

inline constexpr std::size_t kMostFieldBytes = 256;

// Nothing for blank text. Throws unless it is a number from 0 to 1.
std::optional<float> parse_confidence(std::string_view text);

// The token of an Authorization header, or "" if it has another scheme.
std::string_view bearer_token(std::string_view authorization);

// Its time does not tell how much of `offered` is right.
bool is_right_key(std::string_view offered, std::string_view key);

// Reads a multipart form, or takes a body of any other type to be the picture itself.
class FormReader : private MultipartReader::Sink {
 public:
  using AddToPicture = std::function<void(std::string_view)>;

  FormReader(std::string_view content_type, AddToPicture add_to_picture);
  FormReader(const FormReader&) = delete;
  FormReader& operator=(const FormReader&) = delete;

  void feed(std::string_view bytes);
  // Throws if the form is incomplete or has no picture.
  void finish() const;

  // Empty if absent.
  const std::string& api_key() const { return api_key_; }
  const std::string& min_confidence() const { return min_confidence_; }

 private:
  void begin_part(std::string_view name, bool is_file) override;
  void add_to_part(std::string_view bytes) override;

  const AddToPicture add_to_picture_;
  std::optional<MultipartReader> multipart_;
  std::string api_key_;
  std::string min_confidence_;
  std::string* field_ = nullptr;  // Where the current part goes, unless it is the picture or of no interest.
  bool is_in_picture_ = false;
  bool has_picture_ = false;
};

}  // namespace thimble::server
