// Names come from other people's files and may hold any bytes. These functions keep them plain text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace thimble::report {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

struct Character {
  char32_t code = 0;
  std::string_view bytes;  // One byte if the character is not valid.
  bool valid = false;
};

// Removes the first UTF-8 character from `text`, which is not empty.
Character take_character(std::string_view& text);

// Characters that move a terminal's cursor, start a command or reorder the text around them.
bool is_control(char32_t code);

// `text` on one line, with control characters and invalid UTF-8 spelled out, as in "\x1b" and "\u202e".
std::string printable(std::string_view text);

// The same, but line breaks stay: for messages of several lines.
std::string printable_lines(std::string_view text);

// The terminal columns that printable text takes.
std::size_t display_width(std::string_view text);

// "1 page", "1,024 pages".
std::string count_of(unsigned long long count, std::string_view noun);

// "1,234,567".
std::string grouped(unsigned long long number);

}  // namespace thimble::report
