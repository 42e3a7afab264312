#include "report/text.h"

#include <cstdint>

#include "base/format.h"

namespace thimble::report {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};

// The large blocks of Unicode's East Asian Width property. wcwidth() would need a locale loaded.
constexpr CodeRange kWide[] = {{0x1100, 0x115F},   {0x2E80, 0x303E},   {0x3041, 0xA4CF},   {0xAC00, 0xD7A3},
                               {0xF900, 0xFAFF},   {0xFE30, 0xFE6F},   {0xFF01, 0xFF60},   {0xFFE0, 0xFFE6},
                               {0x1F300, 0x1F64F}, {0x1F680, 0x1F6FF}, {0x1F900, 0x1F9FF}, {0x20000, 0x3FFFD}};
constexpr CodeRange kZeroWidth[] = {{0x0300, 0x036F}, {0x1AB0, 0x1AFF}, {0x1DC0, 0x1DFF}, {0x200B, 0x200D},
                                    {0x20D0, 0x20FF}, {0x3099, 0x309A}, {0xFE00, 0xFE0F}, {0xFEFF, 0xFEFF}};
constexpr CodeRange kControl[] = {{0x00, 0x1F},     {0x7F, 0x9F},     {0x061C, 0x061C},
                                  {0x200E, 0x200F}, {0x2028, 0x202E}, {0x2066, 0x2069}};

template <std::size_t N>
bool contains(const CodeRange (&ranges)[N], char32_t code) {
  for (const CodeRange& range : ranges) {
    if (code < range.first) return false;
    if (code <= range.last) return true;
  }
  return false;
}

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const Character single{lead, text.substr(0, 1), lead < 0x80};
  if (lead < 0xC2 || lead > 0xF4) return single;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return single;
  char32_t code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0) != 0x80) return single;
    code = code << 6 | (next & 0x3FU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (overlong || surrogate || code > 0x10FFFF) return single;
  return {code, text.substr(0, length), true};
}

std::string spell_out(std::string_view text, bool keep_line_breaks) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const Character character = take_character(text);
    const auto code = static_cast<std::uint32_t>(character.code);
    if ((character.valid && !is_control(code)) || (keep_line_breaks && code == '\n')) {
      out += character.bytes;
    } else {
      out += character.bytes.size() == 1 ? format("\\x{:02x}", code) : format("\\u{:04x}", code);
    }
  }
  return out;
}

}  // namespace

Character take_character(std::string_view& text) {
  const Character character = first_character(text);
  text.remove_prefix(character.bytes.size());
  return character;
}

bool is_control(char32_t code) { return contains(kControl, code); }

std::string printable(std::string_view text) { return spell_out(text, false); }

std::string printable_lines(std::string_view text) { return spell_out(text, true); }

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const char32_t code = take_character(text).code;
    if (!contains(kZeroWidth, code)) width += contains(kWide, code) ? 2 : 1;
  }
  return width;
}

std::string count_of(unsigned long long count, std::string_view noun) {
  return format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

std::string grouped(unsigned long long number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace thimble::report
