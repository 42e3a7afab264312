// multipart/form-data (RFC 7578), read as it arrives. libmicrohttpd has such a reader too, but it needs a connection,
// so it cannot be fuzzed, and it misses the unquoted field names that .NET sends.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace thimble::server {

// Without the spaces, tabs and line ends around it.
std::string_view trimmed(std::string_view text);

// Of `form-data; name="image"`, the parameter "name" is "image". `name` is in lower case.
std::optional<std::string> header_parameter(std::string_view header_value, std::string_view name);

// What it reports does not depend on how the body is cut into pieces, and it holds at most one line.
class MultipartReader {
 public:
  static constexpr std::size_t kMostLineBytes = 2048;

  class Sink {
   public:
    virtual ~Sink() = default;
    virtual void begin_part(std::string_view name, bool is_file) = 0;
    virtual void add_to_part(std::string_view bytes) = 0;
  };

  MultipartReader(std::string_view content_type, Sink& sink);

  void feed(std::string_view bytes);
  // Throws unless the closing boundary has come.
  void finish() const;

 private:
  enum class State { preamble, after_boundary, headers, content, done };

  // Each takes what it can from `text`, and returns whether the rest is worth another look.
  bool read_content(std::string_view& text);
  bool read_line(std::string_view& text);
  void read_header(std::string_view line);

  Sink& sink_;
  std::string delimiter_;
  std::string pending_ = "\n";  // So that the first boundary looks like the others.
  State state_ = State::preamble;
  std::optional<std::string> name_;
  bool is_file_ = false;
};

}  // namespace thimble::server
