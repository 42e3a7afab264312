#include "watch/config/allow_list.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "graph/ranks.h"
#include "media/unicode.h"
#include "report/suggestion.h"
#include "report/text.h"
#include "watch/config/csv_rows.h"

namespace thimble::watch {
namespace {

enum Column { kPlate, kName, kFrom, kUntil, kDays, kHours, kColumns };

// Without blanks or punctuation. The first of each is the one in the manual.
constexpr std::array<std::string_view, kColumns> kHeadings{
    "plate plates registration licenceplate licenseplate numberplate platenumber",
    "name owner",
    "from validfrom start startdate",
    "until to validuntil validto end enddate expires expiry",
    "days weekdays",
    "hours times"};

// O and 0 are always the same, since many plates do not tell them apart.
constexpr std::string_view kLookAlikes[] = {"0DQ", "1I", "2Z", "5S", "6G", "8B"};
// A shorter plate that is forgiven a character has too many neighbours.
constexpr std::size_t kCharactersForEachForgiven = 3;

bool is_ascii_letter_or_digit(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Nothing if it holds what no plate does.
std::optional<std::string> key_of(std::string_view plate) {
  std::string key;
  for (const std::string_view character : media::split_characters(plate)) {
    const char c = character[0];
    // Beyond ASCII, these are spaces, dashes and dots too.
    if (character == "\u00A0" || character == "\u00B7" || character.starts_with("\xE2\x80")) continue;
    if (character.size() > 1) {
      key += character;
    } else if (is_ascii_letter_or_digit(c)) {
      key += c == 'o' || c == 'O' ? '0' : c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
    } else if (std::string_view(" -.:_'").find(c) == std::string_view::npos) {
      return std::nullopt;
    }
  }
  return key;
}

std::string word_of(const std::string& heading) {
  std::string word = lower_case(heading);
  std::erase_if(word, [](char c) { return !is_ascii_letter_or_digit(c); });
  return word;
}

// A title may stand above them. 0 if there are none.
std::size_t line_of_headings(std::string_view text) {
  constexpr std::size_t kLastLine = 5;
  const auto names_plates = [](const std::string& cell) {
    const std::string word = word_of(cell);
    return !word.empty() && graph::is_one_of(word, kHeadings[kPlate]);
  };
  std::size_t found = 0;
  read_csv_rows(text, [&](std::span<const std::string> cells, std::size_t line) {
    if (found == 0 && line <= kLastLine && std::ranges::any_of(cells, names_plates)) found = line;
  });
  return found;
}

std::optional<Column> column_named(const std::string& heading, std::size_t line, std::vector<std::string>& ignored) {
  const std::string word = word_of(heading);
  std::vector<std::string> usual;
  for (int column = 0; column < kColumns; ++column) {
    if (!word.empty() && graph::is_one_of(word, kHeadings[column])) return static_cast<Column>(column);
    usual.emplace_back(kHeadings[column].substr(0, kHeadings[column].find(' ')));
  }
  // To ignore a misspelt limit would let a vehicle in for ever.
  const std::string nearest = word.size() > 4 ? report::suggestion(word, {usual[kUntil], usual[kHours]}) : "";
  if (!nearest.empty()) fail("line {} has a column \"{}\"{}", line, heading, nearest);
  if (!heading.empty()) ignored.push_back(heading);
  return std::nullopt;
}

// How the reading differs from the entry, or nothing if it does by more than look-alikes.
std::optional<std::vector<std::size_t>> confusions(std::string_view read, std::string_view listed) {
  if (read.size() != listed.size()) return std::nullopt;
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < read.size(); ++place) {
    if (read[place] == listed[place]) continue;
    const auto has_both = [&](std::string_view group) {
      return group.find(read[place]) != std::string_view::npos && group.find(listed[place]) != std::string_view::npos;
    };
    if (std::ranges::none_of(kLookAlikes, has_both)) return std::nullopt;
    places.push_back(place);
  }
  return places;
}

}  // namespace

AllowList::AllowList(std::string_view bytes, DateOrder dates) {
  if (bytes.size() > kMostFileBytes) fail("it is longer than {} bytes", kMostFileBytes);
  std::array<std::optional<std::size_t>, kColumns> places;
  std::size_t width = 0;
  const auto read_headings = [&](std::span<const std::string> cells, std::size_t line) {
    for (std::size_t place = 0; place < cells.size(); ++place) {
      const std::optional<Column> column = column_named(cells[place], line, ignored_columns_);
      if (column && std::exchange(places[*column], place))
        fail("line {} has two columns like \"{}\"", line, cells[place]);
    }
    width = cells.size();
    if (places[kPlate]) return true;
    if (std::ranges::any_of(places, [](const auto& each) { return each.has_value(); }))
      fail("line {} has headings, but no `plate` among them", line);
    ignored_columns_.clear();
    places = {0, 1};
    width = 2;
    return false;
  };
  const std::string text = media::decode_text(bytes);
  const std::size_t first_line = line_of_headings(text);
  read_csv_rows(text, [&](std::span<const std::string> cells, std::size_t line) {
    if (line < first_line || (width == 0 && read_headings(cells, line))) return;
    if (std::ranges::any_of(cells.subspan(std::min(width, cells.size())),
                            [](const std::string& each) { return !each.empty(); }))
      fail("line {} has more than {} cells; a first line names the columns: plate, name, from, until, days, hours",
           line, width);
    if (entries_.size() == kMostEntries) fail("it has more than {} entries", kMostEntries);
    const auto cell = [&](Column column) {
      return places[column].value_or(SIZE_MAX) < cells.size() ? cells[*places[column]] : "";
    };
    Entry entry{cell(kPlate), key_of(cell(kPlate)).value_or(""), cell(kName)};
    if (entry.key.empty()) fail("line {}: \"{}\" is no plate", line, entry.plate);
    try {
      entry.times.set_from(cell(kFrom), dates);
      entry.times.set_until(cell(kUntil), dates);
      entry.times.set_days(cell(kDays));
      entry.times.set_hours(cell(kHours));
    } catch (const Error& error) {
      fail("line {}: {}", line, error.what());
    }
    entries_.push_back(std::move(entry));
  });
  entries_.shrink_to_fit();
}

Verdict AllowList::judge(std::string_view text, int forgiven, double unix_seconds) const {
  const std::string key = key_of(text).value_or("");
  if (key.empty()) return {.reason = "unread"};
  const auto seconds = static_cast<std::time_t>(unix_seconds);
  std::tm local{};
  localtime_r(&seconds, &local);

  Verdict best{.reason = "not on the list"};
  std::size_t fewest = std::min<std::size_t>(forgiven, key.size() / kCharactersForEachForgiven) + 1;
  for (const Entry& entry : entries_) {
    const std::optional<std::vector<std::size_t>> places = confusions(key, entry.key);
    // A plate can have several rows, for several times.
    if (!places || places->size() > fewest || (places->size() == fewest && (best.is_listed || best.entry.empty())))
      continue;
    const std::string_view objection = entry.times.objection_at(local);
    if (places->size() == fewest && !objection.empty()) continue;
    fewest = places->size();
    best = {objection.empty(), entry.plate, entry.name, std::string(objection)};
    for (const std::size_t place : *places)
      best.reason += format("{}read {} for {} in place {}", best.reason.empty() ? "" : ", ", key[place],
                            entry.key[place], place + 1);
    if (best.reason.empty()) best.reason = "exact";
  }
  return best;
}

AllowListFile::AllowListFile(std::string path, DateOrder dates, const Log& log)
    : path_(std::move(path)), dates_(dates), log_(log) {
  read_stamp_ = seen_stamp_ = stamp();
  read();
}

void AllowListFile::read() {
  const std::string bytes = read_text_file(path_, AllowList::kMostFileBytes);
  try {
    list_ = AllowList(bytes, dates_);
  } catch (const Error& error) {
    fail("{}: {}", path_, error.what());
  }
  for (const std::string& heading : list_.ignored_columns())
    log_.warn(format("{}: the column \"{}\" is not used", path_, heading));
}

std::string AllowListFile::stamp() const {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) return {};
  return format("{} {} {} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

void AllowListFile::follow() {
  const std::string now = stamp();
  if (std::exchange(seen_stamp_, now) != now || std::exchange(read_stamp_, now) == now) return;
  try {
    read();
    problem_.clear();
    log_.note(format("{} now lists {}", path_, report::count_of(list_.size(), "plate")));
  } catch (const Error& error) {
    problem_ = error.what();
    log_.warn(format("{}; the list stays as it was", problem_));
  }
}

}  // namespace thimble::watch
