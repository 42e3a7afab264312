#include "server/intake/form.h"

#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::server {

std::optional<float> parse_confidence(std::string_view text) {
  std::string digits(trimmed(text));
  if (digits.empty()) return std::nullopt;
  // Some clients write numbers as their locale does.
  if (const std::size_t comma = digits.find(','); comma != std::string::npos) digits[comma] = '.';
  float confidence = -1;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, confidence).ptr != end || !(confidence >= 0 && confidence <= 1))
    fail("min_confidence must be a number from 0 to 1, not \"{}\"", text.substr(0, 32));
  return confidence;
}

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (lower_case(authorization.substr(0, kScheme.size())) != kScheme) return {};
  return trimmed(authorization.substr(kScheme.size()));
}

bool is_right_key(std::string_view offered, std::string_view key) {
  std::size_t difference = offered.size() ^ key.size();
  for (std::size_t i = 0; i < offered.size() && !key.empty(); ++i)
    difference |= static_cast<unsigned char>(offered[i] ^ key[i % key.size()]);
  return difference == 0;
}

FormReader::FormReader(std::string_view content_type, AddToPicture add_to_picture)
    : add_to_picture_(std::move(add_to_picture)) {
  if (lower_case(trimmed(content_type)).starts_with("multipart/"))
    multipart_.emplace(content_type, static_cast<Sink&>(*this));
}

void FormReader::feed(std::string_view bytes) {
  if (bytes.empty()) return;
  if (multipart_) return multipart_->feed(bytes);
  has_picture_ = true;
  add_to_picture_(bytes);
}

void FormReader::finish() const {
  if (multipart_) multipart_->finish();
  if (!has_picture_) fail("the request has no picture; send one as the form's field \"image\", or as the whole body");
}

void FormReader::begin_part(std::string_view name, bool is_file) {
  field_ = nullptr;
  if (name == "api_key") field_ = &api_key_;
  if (name == "min_confidence") field_ = &min_confidence_;
  if (field_ != nullptr) field_->clear();
  is_in_picture_ = field_ == nullptr && (is_file || name == "image" || name == "upload");
  if (is_in_picture_ && std::exchange(has_picture_, true)) fail("the form has more than one picture");
}

void FormReader::add_to_part(std::string_view bytes) {
  if (is_in_picture_) add_to_picture_(bytes);
  if (field_ == nullptr) return;
  if (field_->size() + bytes.size() > kMostFieldBytes)
    fail("{} is longer than {} bytes", field_ == &api_key_ ? "api_key" : "min_confidence", kMostFieldBytes);
  field_->append(bytes);
}

}  // namespace thimble::server
