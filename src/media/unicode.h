// Text files as editors save them. iconv would load a shared library into the budget for these few lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace thimble::media {

inline bool is_high_surrogate(char32_t code) { return code >= 0xD800 && code < 0xDC00; }

// U+FFFD unless `low` is a low surrogate.
char32_t join_surrogates(char32_t high, char32_t low);

// Appends U+FFFD for a code that is not a character.
void append_utf8(char32_t code, std::string& out);

// UTF-8 from UTF-8, or from UTF-16 with a byte-order mark. The mark is dropped. Throws on other encodings.
std::string decode_text(std::string_view bytes);

// With any line ends, and without blanks at either end. Empty lines are counted but not visited.
void for_each_line(std::string_view text, FunctionRef<void(std::string_view line, int number)> visit);

// The characters of UTF-8 text, each with its continuation bytes.
std::vector<std::string_view> split_characters(std::string_view utf8);

}  // namespace thimble::media
