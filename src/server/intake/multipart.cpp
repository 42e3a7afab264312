#include "server/intake/multipart.h"

#include <algorithm>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::server {
namespace {

constexpr std::size_t kMostBoundaryBytes = 200;  // The standard says 70, which some clients exceed.

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

// Leaves `text` at the next semicolon.
std::string take_value(std::string_view& text) {
  text = trimmed(text);
  if (!text.starts_with('"')) return std::string(trimmed(take_until(text, ";")));
  std::string value;
  for (text.remove_prefix(1); !text.empty() && text[0] != '"'; text.remove_prefix(1)) {
    if (text[0] == '\\' && text.size() > 1) text.remove_prefix(1);
    value += text[0];
  }
  take_until(text, ";");
  return value;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

std::optional<std::string> header_parameter(std::string_view header_value, std::string_view name) {
  for (take_until(header_value, ";"); !header_value.empty();) {
    header_value.remove_prefix(1);
    const std::string key = lower_case(trimmed(take_until(header_value, "=;")));
    if (!header_value.starts_with('=')) continue;
    header_value.remove_prefix(1);
    std::string value = take_value(header_value);
    if (key == name) return value;
  }
  return std::nullopt;
}

MultipartReader::MultipartReader(std::string_view content_type, Sink& sink) : sink_(sink) {
  const std::string boundary = header_parameter(content_type, "boundary").value_or("");
  if (boundary.empty()) fail("the Content-Type names no boundary; let the HTTP client set that header itself");
  if (boundary.size() > kMostBoundaryBytes) fail("the form's boundary is longer than {} bytes", kMostBoundaryBytes);
  // Forms that are put together by hand often lack the carriage returns.
  delimiter_ = "\n--" + boundary;
}

void MultipartReader::feed(std::string_view bytes) {
  const std::string joined = pending_ + std::string(bytes);
  std::string_view text = joined;
  for (bool goes_on = true; goes_on && state_ != State::done;)
    goes_on = state_ == State::preamble || state_ == State::content ? read_content(text) : read_line(text);
  pending_ = state_ == State::done ? std::string_view() : text;
}

void MultipartReader::finish() const {
  if (state_ == State::preamble) fail("the form does not hold the boundary that its Content-Type names");
  if (state_ != State::done) fail("the form ends before its closing boundary");
}

bool MultipartReader::read_content(std::string_view& text) {
  const std::size_t at = text.find(delimiter_);
  const bool ends = at != std::string_view::npos;
  // The tail may yet turn out to be a carriage return and most of a delimiter.
  std::string_view content = text.substr(0, ends ? at : text.size() - std::min(text.size(), delimiter_.size()));
  text.remove_prefix(content.size() + (ends ? delimiter_.size() : 0));
  if (ends && content.ends_with('\r')) content.remove_suffix(1);
  if (state_ == State::content && !content.empty()) sink_.add_to_part(content);
  if (ends) state_ = State::after_boundary;
  return ends;
}

bool MultipartReader::read_line(std::string_view& text) {
  if (state_ == State::after_boundary && text.starts_with("--")) {
    state_ = State::done;
    return false;
  }
  const std::size_t end = text.find('\n');
  if (std::min(end, text.size()) > kMostLineBytes) fail("a header in the form is longer than {} bytes", kMostLineBytes);
  if (end == std::string_view::npos) return false;
  const std::string_view line = trimmed(text.substr(0, end));
  text.remove_prefix(end + 1);
  if (state_ == State::headers) {
    read_header(line);
  } else {
    if (!line.empty()) fail("the form has text after a boundary, on the same line");
    state_ = State::headers;
    name_.reset();
  }
  return true;
}

void MultipartReader::read_header(std::string_view line) {
  if (line.empty()) {
    if (!name_) fail("a part of the form has no name");
    state_ = State::content;
    sink_.begin_part(*name_, is_file_);
  } else if (lower_case(trimmed(take_until(line, ":"))) == "content-disposition") {
    name_ = header_parameter(line, "name");
    is_file_ = header_parameter(line, "filename").has_value();
  }
}

}  // namespace thimble::server
