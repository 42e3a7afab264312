#include "media/python_literal.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "media/unicode.h"

namespace thimble::media {

char PythonLiteral::peek() {
  position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
  return position_ < text_.size() ? text_[position_] : '\0';
}

void PythonLiteral::expect(char character) {
  if (peek() != character) fail_expecting(format("'{}'", character));
  ++position_;
}

void PythonLiteral::expect_end() {
  peek();
  if (position_ != text_.size()) fail_expecting("the end");
}

std::string PythonLiteral::scalar() {
  if (peek() == '\'' || peek() == '"') return quoted();
  const std::size_t end = std::min(text_.find_first_of(" \t\r\n,:'\"()[]{}", position_), text_.size());
  if (end == position_) fail_expecting("a value");
  std::string word(text_.substr(position_, end - position_));
  position_ = end;
  return word;
}

void PythonLiteral::items(FunctionRef<void()> read_item) {
  const std::size_t kind = std::string_view("{[(").find(peek());
  if (kind == std::string_view::npos) fail_expecting("a dict or list");
  const char closing = "}])"[kind];
  ++position_;
  while (peek() != closing) {
    read_item();
    if (peek() != closing) expect(',');
  }
  ++position_;
}

void PythonLiteral::fail_expecting(std::string_view what) const {
  fail("expected {} at byte {} of {}", what, position_, text_.size());
}

std::string PythonLiteral::quoted() {
  const char quote = text_[position_++];
  std::string out;
  while (position_ < text_.size()) {
    const char character = text_[position_++];
    if (character == quote) return out;
    if (character == '\\' && position_ < text_.size()) {
      append_escape(out);
    } else {
      out += character;
    }
  }
  fail_expecting("a closing quote");
}

void PythonLiteral::append_escape(std::string& out) {
  const char letter = text_[position_++];
  if (letter == 'x' || letter == 'u' || letter == 'U') {
    char32_t code = hex_digits(letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
    // JSON, which is read here too, spells the rarer characters as two halves.
    if (is_high_surrogate(code) && text_.substr(position_).starts_with("\\u")) {
      position_ += 2;
      code = join_surrogates(code, hex_digits(4));
    }
    append_utf8(code, out);
    return;
  }
  const std::size_t index = std::string_view("nrtbf\\'\"/").find(letter);
  if (index == std::string_view::npos) {
    out += {'\\', letter};
  } else {
    out += "\n\r\t\b\f\\'\"/"[index];
  }
}

char32_t PythonLiteral::hex_digits(int count) {
  const std::string_view digits = text_.substr(position_, count);
  std::uint32_t code = 0;
  if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr - digits.begin() != count) {
    fail_expecting(format("{} hexadecimal digits", count));
  }
  position_ += count;
  return code;
}

std::int64_t parse_count(std::string_view text, std::int64_t highest, std::string_view what) {
  std::int64_t number = -1;
  if (std::from_chars(text.begin(), text.end(), number).ptr != text.end() || number < 0 || number > highest) {
    fail("{} is \"{}\", not a whole number from 0 to {}", what, text, highest);
  }
  return number;
}

}  // namespace thimble::media
