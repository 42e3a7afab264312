#include "media/unicode.h"

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "media/byte_source.h"
#include "report/text.h"

namespace thimble::media {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

std::string decode_utf16(std::string_view bytes, bool is_big_endian) {
  if (bytes.size() % 2 != 0) fail("the UTF-16 text ends in the middle of a character");
  const auto take_unit = [&] {
    const char32_t unit = load_number({reinterpret_cast<const std::uint8_t*>(bytes.data()), 2}, is_big_endian);
    bytes.remove_prefix(2);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    const char32_t unit = take_unit();
    append_utf8(is_high_surrogate(unit) && !bytes.empty() ? join_surrogates(unit, take_unit()) : unit, text);
  }
  return text;
}

void require_utf8(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const report::Character character = report::take_character(rest);
    if (character.valid && character.code != 0) continue;
    const auto line = 1 + std::count(text.begin(), rest.begin(), '\n');
    fail("line {} is not UTF-8 text; save the file as UTF-8", line);
  }
}

}  // namespace

char32_t join_surrogates(char32_t high, char32_t low) {
  return low >= 0xDC00 && low < 0xE000 ? 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00) : kReplacement;
}

void append_utf8(char32_t code, std::string& out) {
  if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = kReplacement;
  const int continuations = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::uint8_t kLeadMarks[] = {0x00, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLeadMarks[continuations] | code >> 6 * continuations);
  for (int i = continuations - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  std::string text =
      is_big_endian || bytes.starts_with("\xFF\xFE") ? decode_utf16(bytes, is_big_endian) : std::string(bytes);
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  require_utf8(text);
  return text;
}

void for_each_line(std::string_view text, FunctionRef<void(std::string_view line, int number)> visit) {
  constexpr std::string_view kBlanks = " \t\x1A";  // DOS ended its files with the last.
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1), text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    if (!line.empty()) visit(line.substr(0, line.find_last_not_of(kBlanks) + 1), number);
  }
}

std::vector<std::string_view> split_characters(std::string_view utf8) {
  std::vector<std::string_view> characters;
  while (!utf8.empty()) {
    std::size_t length = 1;
    while (length < utf8.size() && (static_cast<unsigned char>(utf8[length]) & 0xC0U) == 0x80) ++length;
    characters.push_back(utf8.substr(0, length));
    utf8.remove_prefix(length);
  }
  return characters;
}

}  // namespace thimble::media
