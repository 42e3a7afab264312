#include "tasks/plates/pattern.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::tasks {
namespace {

constexpr CharacterSet kDigits = (CharacterSet{1} << 10) - 1;
constexpr CharacterSet kOthers = CharacterSet{1} << 36;
constexpr CharacterSet kLetters = (2 * kOthers - 1) & ~kDigits;

struct Country {
  char code[3];
  char pattern[80];
};

// The ordinary series of private cars.
constexpr Country kCountries[] = {
    {"ar", "@@@###|@@###@@"},
    {"at", "@{1,2}#{1,5}@{1,3}"},
    {"be", "#@@@###|@@@###"},
    {"bg", "@{1,2}####@@"},
    {"br", "@@@####|@@@#@##"},
    {"ch", "@@#{1,6}"},
    {"cl", "@@####|@@@@##"},
    {"co", "@@@###"},
    {"cz", "#@?####"},
    {"de", "@{2,5}#{1,4}[EH]{0,1}"},
    {"dk", "@@#####"},
    {"ee", "###@@@"},
    {"es", "####@@@"},
    {"fi", "@{2,3}#{1,3}"},
    {"fr", "@@###@@"},
    {"gb", "@@##@@@|@#{1,3}@@@|@@@#{1,3}@"},
    {"gr", "@@@####"},
    {"hr", "@@#{3,4}@{1,2}"},
    {"hu", "@{3,4}###"},
    {"ie", "#{2,3}@{1,2}#{1,6}"},
    {"in", "@@#{1,2}@{0,3}####|##BH####@{1,2}"},
    {"it", "@@###@@"},
    {"lt", "@@@###"},
    {"lv", "@@#{1,4}"},
    {"nl", "@@####|####@@|##@@##|@@##@@|@@@@##|##@@@@|##@@@#|#@@@##|@@###@|@###@@|@@@##@"},
    {"no", "@@#####"},
    {"nz", "@@#{1,4}|@@@#{1,3}"},
    {"pl", "@{2,3}?{4,5}"},
    {"pt", "@@####|####@@|##@@##|@@##@@"},
    {"ro", "@@##@@@|B#{2,3}@@@"},
    {"se", "@@@##?"},
    {"sk", "@@###@@"},
    {"tr", "##@{1,3}#{2,5}"},
    {"ua", "@@####@@"},
    {"vn", "##@?{0,1}#{4,5}"},
};

bool is_lower_case(char c) { return c >= 'a' && c <= 'z'; }
bool is_literal(char c) { return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z'); }

std::string_view pattern_of_country(std::string_view code) {
  std::string known;
  for (const Country& country : kCountries) {
    if (code == country.code) return country.pattern;
    known += format(" {}", country.code);
  }
  fail("\"{}\" is not a known country, and letters in a pattern are capitals; the countries are{}", code, known);
}

// Takes `text` up to and including `closing`, and returns what came before that.
std::string_view take_until(std::string_view& text, char closing) {
  const std::size_t end = text.find(closing);
  if (end == std::string_view::npos) fail("the pattern lacks a closing {}", closing);
  const std::string_view inside = text.substr(0, end);
  text.remove_prefix(end + 1);
  return inside;
}

CharacterSet parse_list(std::string_view list) {
  CharacterSet set = 0;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const char first = list[i];
    if (i + 2 < list.size() && list[i + 1] == '-') i += 2;
    if (!is_literal(first) || !is_literal(list[i]) || first > list[i])
      fail("[{}] must hold capitals, digits and rising ranges of them", list);
    for (char c = first; c <= list[i]; ++c) set |= is_literal(c) ? set_of({&c, 1}) : 0;
  }
  if (set == 0) fail("[] allows no character");
  return set;
}

CharacterSet take_set(std::string_view& text) {
  const char c = text.front();
  text.remove_prefix(1);
  if (c == '@') return kLetters;
  if (c == '#') return kDigits;
  if (c == '?') return kLetters | kDigits;
  if (c == '[') return parse_list(take_until(text, ']'));
  if (!is_literal(c))
    fail("a pattern is made of @ (a letter), # (a digit), ? (either), capitals, digits, [A-F], {{1,3}} and |");
  return set_of({&c, 1});
}

// The least and the most repeats.
std::pair<std::size_t, std::size_t> take_repeats(std::string_view& text) {
  if (!text.starts_with('{')) return {1, 1};
  text.remove_prefix(1);
  const std::string_view counts = take_until(text, '}');
  const auto parse = [&](std::string_view digits) {
    std::size_t count = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
    if (error != std::errc() || end != digits.end()) fail("{{{}}} must be a count, or two as in {{1,3}}", counts);
    return count;
  };
  const std::size_t comma = counts.find(',');
  const std::size_t least = parse(counts.substr(0, comma));
  const std::size_t most = comma == std::string_view::npos ? least : parse(counts.substr(comma + 1));
  if (least > most) fail("{{{}}} must have the smaller count first", counts);
  return {least, most};
}

}  // namespace

CharacterSet set_of(std::string_view character) {
  if (character.size() != 1) return kOthers;
  const char c = is_lower_case(character[0]) ? static_cast<char>(character[0] - 'a' + 'A') : character[0];
  if (!is_literal(c)) return kOthers;
  return CharacterSet{1} << (c <= '9' ? c - '0' : c - 'A' + 10);
}

PlatePattern::PlatePattern(std::string_view text) {
  const std::string all = format("{}|", text);
  for (std::string_view rest = all; !rest.empty();) {
    const std::string_view alternative = take_until(rest, '|');
    const std::string code = lower_case(alternative);
    const bool is_country = std::ranges::any_of(kCountries, [&](const Country& each) { return code == each.code; });
    const bool has_small_letters = std::ranges::any_of(alternative, is_lower_case);
    if (is_country && alternative != code) {
      // Capitals are a pattern of their own, which somebody's plate may be.
      warnings_.push_back(
          has_small_letters
              ? format("the pattern \"{}\" is taken as the country {}", alternative, code)
              : format("the pattern \"{}\" fits only a plate with just those two letters; for the country, "
                       "write {}",
                       alternative, code));
    }
    if (has_small_letters && std::ranges::all_of(code, is_lower_case)) {
      add_country(code);
    } else {
      add_alternative(alternative);
    }
  }
}

void PlatePattern::add_country(std::string_view code) {
  const std::string national = format("{}|", pattern_of_country(code));
  for (std::string_view series = national; !series.empty();) add_alternative(take_until(series, '|'));
}

void PlatePattern::add_alternative(std::string_view text) {
  std::vector<Form> forms(1);
  while (!text.empty()) {
    if (text.front() == ' ' || text.front() == '-') {
      text.remove_prefix(1);
      continue;
    }
    const CharacterSet set = take_set(text);
    const auto [least, most] = take_repeats(text);
    if (most > kMostCharacters - forms.back().size()) fail("a pattern may have at most {} places", kMostCharacters);
    if (forms_.size() + forms.size() * (most - least + 1) > kMostForms)
      fail("the pattern has more than {} forms; use fewer ranges of counts", kMostForms);
    std::vector<Form> longer;
    for (const Form& form : forms) {
      for (std::size_t count = least; count <= most; ++count)
        longer.emplace_back(form).resize(form.size() + count, set);
    }
    forms = std::move(longer);
  }
  if (forms.back().empty()) fail("the pattern, or a part of it between | signs, is empty");
  forms_.insert(forms_.end(), forms.begin(), forms.end());
}

}  // namespace thimble::tasks
