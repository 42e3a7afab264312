#include "heap/ltrace/ltrace_line.h"

#include <algorithm>
#include <charconv>

namespace thimble::heap {
namespace {

constexpr auto kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\r\n";

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kBlanks);
  return first == kNowhere ? std::string_view() : text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text = trimmed(text.substr(start.size()));
  return true;
}

std::string_view first_word(std::string_view text) { return text.substr(0, text.find_first_of(kBlanks)); }

bool has_only(std::string_view text, std::string_view allowed) {
  return !text.empty() && text.find_first_not_of(allowed) == kNowhere;
}

// "08:50:16", "08:50:16.145918", "1671958216.145918" or "0.000213".
std::uint64_t nanoseconds_of(std::string_view text) {
  std::uint64_t seconds = 0;
  std::uint64_t field = 0;
  std::size_t i = 0;
  for (; i < text.size() && text[i] != '.'; ++i) {
    if (text[i] == ':') seconds = (seconds + field) * 60;
    field = text[i] == ':' ? 0 : field * 10 + (text[i] - '0');
  }
  std::uint64_t nanoseconds = (seconds + field) * 1'000'000'000;
  for (std::uint64_t unit = 100'000'000; ++i < text.size(); unit /= 10) nanoseconds += (text[i] - '0') * unit;
  return nanoseconds;
}

// The thread, the time and the caller's address, each of which may be there or not.
void take_prefixes(std::string_view& text, LtraceLine& line) {
  const bool bracketed = take(text, "[pid");
  std::string_view word = first_word(text);
  if (bracketed && word.ends_with(']')) word.remove_suffix(1);
  if (has_only(word, "0123456789")) {
    line.thread = parse_ltrace_number(word).value_or(0);
    take(text, first_word(text));
  }
  if (word = first_word(text); has_only(word, "0123456789:.")) {
    line.time_ns = nanoseconds_of(word);
    line.time_is_relative = word.find(':') == kNowhere && word.find('.') < 9;
    take(text, word);
  }
  if (word = first_word(text); word.starts_with('[') && word.ends_with(']')) take(text, word);
}

// "ARGUMENTS) = RESULT <DURATION>", or "ARGUMENTS <unfinished ...>". False if it is neither.
bool parse_rest(std::string_view text, LtraceLine& line) {
  for (const std::string_view mark : {"<unfinished ...>", "<no return ...>"}) {
    if (!text.ends_with(mark)) continue;
    line.arguments = trimmed(text.substr(0, text.size() - mark.size()));
    line.kind = LtraceLine::kUnfinished;
    return true;
  }
  // A quoted argument or result may hold "=" too, but the real one follows the bracket.
  for (std::size_t equals = text.rfind('='); equals != kNowhere && equals > 0; equals = text.rfind('=', equals - 1)) {
    const std::string_view call = trimmed(text.substr(0, equals));
    if (!call.ends_with(')')) continue;
    line.arguments = trimmed(call.substr(0, call.size() - 1));
    line.result = first_word(trimmed(text.substr(equals + 1)));
    return !line.result.empty();
  }
  return false;
}

// Where the arguments open. With --demangle the name has brackets of its own: "operator new(unsigned long)(16)".
std::size_t opening_bracket(std::string_view text) {
  const std::size_t first = text.find('(');
  const std::size_t closed = text.find(')');
  const bool is_operator = text.substr(0, first).find("operator ") != kNowhere;
  if (!is_operator || closed == kNowhere || closed + 1 == text.size()) return first;
  return text[closed + 1] == '(' || text[closed + 1] == '@' ? text.find('(', closed) : first;
}

void set_names(std::string_view name, LtraceLine& line) {
  if (const std::size_t arrow = name.find("->"); arrow != kNowhere) {
    line.caller = name.substr(0, arrow);
    name.remove_prefix(arrow + 2);
  }
  line.function = name.substr(0, name.find('@'));
  line.at_entry = line.function.size() < name.size();
}

}  // namespace

LtraceLine parse_ltrace_line(std::string_view text) {
  LtraceLine line;
  text = trimmed(text);
  take_prefixes(text, line);
  const bool is_backtrace = text.starts_with("> ") || (text.ends_with(']') && text.find(") [") != kNowhere);
  if (text.empty() || text.starts_with("+++ ") || text.starts_with("--- ") || is_backtrace) {
    line.kind = LtraceLine::kNoCall;
    return line;
  }
  constexpr std::string_view kResumed = " resumed>";
  const bool resumed = take(text, "<...");
  const std::size_t name_end = resumed ? text.find(kResumed) : opening_bracket(text);
  if (name_end == kNowhere || name_end == 0) return line;
  set_names(text.substr(0, name_end), line);
  line.kind = resumed ? LtraceLine::kResumed : LtraceLine::kWhole;
  if (!parse_rest(text.substr(name_end + (resumed ? kResumed.size() : 1)), line))
    line.kind = LtraceLine::kNotUnderstood;
  return line;
}

std::optional<std::uint64_t> parse_ltrace_number(std::string_view text) {
  text = trimmed(text);
  if (text == "NULL" || text == "nil" || text == "(nil)") return 0;
  const bool negative = take(text, "-");
  const int base = take(text, "0x") || take(text, "0X") ? 16 : 10;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return negative ? -number : number;
}

}  // namespace thimble::heap
