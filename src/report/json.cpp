#include "report/json.h"

#include <cmath>

#include "base/error.h"
#include "report/text.h"

namespace thimble::report {
namespace {

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const Character character = take_character(text);
    if (!character.valid) {
      out += kReplacementCharacter;
    } else if (character.code == '"' || character.code == '\\') {
      out.append("\\").append(character.bytes);
    } else if (character.code == '\n') {
      out += "\\n";
    } else if (is_control(character.code)) {
      out += format("\\u{:04x}", static_cast<std::uint32_t>(character.code));
    } else {
      out += character.bytes;
    }
  }
  out += '"';
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  THIMBLE_CHECK(depth_ > 0 && !after_key_);
  value(name);
  out_ += indented() ? ": " : ":";
  after_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  separate();
  append_quoted(out_, text);
  return *this;
}

JsonWriter& JsonWriter::value(double number) { return std::isfinite(number) ? token(format("{}", number)) : null(); }

JsonWriter& JsonWriter::value(float number) { return std::isfinite(number) ? token(format("{}", number)) : null(); }

JsonWriter& JsonWriter::fixed(double number, int decimals) {
  return std::isfinite(number) ? token(format("{:.{}f}", number, decimals)) : null();
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ += bracket;
  ++depth_;
  has_member_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  THIMBLE_CHECK(depth_ > 0 && !after_key_);
  const bool on_own_line = indented() && has_member_;
  --depth_;
  if (on_own_line) break_line();
  out_ += bracket;
  has_member_ = true;
  return *this;
}

JsonWriter& JsonWriter::token(std::string_view text) {
  separate();
  out_ += text;
  return *this;
}

void JsonWriter::separate() {
  if (!after_key_ && depth_ > 0) {
    if (has_member_) out_ += ',';
    if (indented()) break_line();
  }
  after_key_ = false;
  has_member_ = true;
}

void JsonWriter::break_line() { out_.append("\n").append(2 * static_cast<std::size_t>(depth_), ' '); }

}  // namespace thimble::report
