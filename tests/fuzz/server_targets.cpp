#include <algorithm>

#include "base/error.h"
#include "fuzz/targets.h"
#include "server/intake/form.h"
#include "server/intake/frigate_request.h"

namespace thimble::fuzz {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

struct FormOutcome {
  std::string picture;
  std::string key;
  std::optional<float> confidence;
  std::string error;

  bool operator==(const FormOutcome&) const = default;
};

FormOutcome read_form(std::string_view type, std::string_view body, std::size_t piece_bytes) {
  std::string picture;
  try {
    server::FormReader form(type, [&picture](std::string_view bytes) { picture += bytes; });
    for (std::size_t at = 0; at < body.size(); at += piece_bytes) form.feed(body.substr(at, piece_bytes));
    form.finish();
    return {picture, form.api_key(), server::parse_confidence(form.min_confidence())};
  } catch (const Error& error) {
    return {.error = error.what()};
  }
}

void http_request(std::string_view input, std::size_t piece_bytes) {
  const std::string_view type = take_line(input);
  const std::string_view token = server::bearer_token(take_line(input));
  const FormOutcome whole = read_form(type, input, input.size());
  THIMBLE_CHECK(read_form(type, input, piece_bytes) == whole);
  THIMBLE_CHECK(server::is_right_key(token, whole.key) == (token == whole.key));
  if (!whole.error.empty()) throw Error(whole.error);
}

void frigate_request(std::string_view input) {
  const server::FrigateHeader header = server::parse_frigate_header(take_line(input));
  if (header.kind != server::FrigateHeader::Kind::detect) return;
  std::size_t bytes = 0;
  server::read_tensor_rows(header.tensor, input, [&bytes](std::string_view row) { bytes += row.size(); });
  THIMBLE_CHECK(bytes == std::size_t{3} * header.tensor.size.width * header.tensor.size.height);
}

}  // namespace

// After a "z" come Frigate's header, on one line, and its tensor. Any other first byte is the size of the pieces in
// which an HTTP body arrives; its Content-Type and Authorization come first, a line each.
void server_request(std::string_view input) {
  if (input.starts_with('z')) return frigate_request(input.substr(1));
  if (!input.empty()) http_request(input.substr(1), 1 + static_cast<unsigned char>(input[0]));
}

}  // namespace thimble::fuzz
