#include "watch/config/valid_times.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::watch {
namespace {

constexpr int kFirstYear = 1900;  // Of std::tm.
constexpr int kDaysInWeek = 7;
constexpr int kDayMinutes = 24 * 60;

std::int64_t digits_of(const std::tm& time) {
  std::int64_t digits = time.tm_year + kFirstYear;
  for (const int part : {time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec})
    digits = 100 * digits + part;
  return digits;
}

std::optional<std::int64_t> parse_as(const std::string& text, std::string_view date, const std::tm& without_time) {
  for (const std::string_view time : {"", " %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S", " %I:%M %p", " %I:%M:%S %p"}) {
    std::tm parts = time.empty() ? without_time : std::tm{};
    const char* end = strptime(text.c_str(), format("{}{}", date, time).c_str(), &parts);
    const std::chrono::year_month_day day{std::chrono::year(parts.tm_year + kFirstYear),
                                          std::chrono::month(parts.tm_mon + 1), std::chrono::day(parts.tm_mday)};
    if (end != nullptr && *end == '\0' && parts.tm_year >= 0 && day.ok()) return digits_of(parts);
  }
  return std::nullopt;
}

// A spreadsheet saves dates as its user's country writes them, however they were typed.
std::int64_t parse_date(std::string_view cell, DateOrder order, const std::tm& without_time) {
  const std::string text(cell);
  for (const std::string_view date : {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"}) {
    if (const std::optional<std::int64_t> digits = parse_as(text, date, without_time)) return *digits;
  }
  for (const char mark : {'/', '-'}) {
    std::optional<std::int64_t> day_first;
    std::optional<std::int64_t> month_first;
    if (order != DateOrder::month_first) day_first = parse_as(text, format("%d{0}%m{0}%Y", mark), without_time);
    if (order != DateOrder::day_first) month_first = parse_as(text, format("%m{0}%d{0}%Y", mark), without_time);
    if (day_first && month_first && day_first != month_first)
      fail("\"{}\" has two meanings; give `allow_list` the key `dates`, with day-first or month-first", cell);
    if (day_first) return *day_first;
    if (month_first) return *month_first;
  }
  fail("\"{}\" is no date; write it as 2027-03-31 or 2027-03-31 18:00", cell);
}

// Word processors and spreadsheets turn a typed hyphen into a dash.
std::string with_hyphens(std::string_view cell) {
  constexpr std::string_view kDash = "\u2013";
  std::string text = lower_case(cell);
  for (std::size_t at = 0; (at = text.find(kDash)) != std::string::npos;) text.replace(at, kDash.size(), "-");
  return text;
}

}  // namespace

void ValidTimes::set_from(std::string_view date, DateOrder order) {
  if (!date.empty()) from_ = parse_date(date, order, {});
}

void ValidTimes::set_until(std::string_view date, DateOrder order) {
  if (!date.empty()) until_ = parse_date(date, order, {.tm_sec = 59, .tm_min = 59, .tm_hour = 23});
}

void ValidTimes::set_days(std::string_view days) {
  constexpr std::string_view kNames[kDaysInWeek] = {"sunday",   "monday", "tuesday", "wednesday",
                                                    "thursday", "friday", "saturday"};
  if (days.empty()) return;
  const std::string text = with_hyphens(days);
  days_ = 0;
  int last = -1;
  bool is_range = false;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find_first_of(" ,;/-", at), text.size());
    const std::string_view word = std::string_view(text).substr(at, end - at);
    if (!word.empty()) {
      const auto* name = std::ranges::find_if(kNames, [&](std::string_view each) { return each.starts_with(word); });
      if (word.size() < 2 || name == std::end(kNames) || (is_range && last < 0)) break;
      const auto day = static_cast<int>(name - kNames);
      for (int each = is_range ? last : day; each != day; each = (each + 1) % kDaysInWeek) days_ |= 1U << each;
      days_ |= 1U << day;
      last = day;
      is_range = false;
    }
    is_range = is_range || (end < text.size() && text[end] == '-');
    at = end + 1;
    if (at >= text.size() && !is_range && days_ != 0) return;
  }
  fail("\"{}\" names no days; write them as Mon-Fri or Sat Sun", days);
}

void ValidTimes::set_hours(std::string_view hours) {
  if (hours.empty()) return;
  std::string text = with_hyphens(hours);
  std::erase(text, ' ');
  const auto minute_of = [&](const std::string& time) {
    if (time == "24:00" || time == "24") return kDayMinutes;
    for (const char* form : {"%H:%M", "%H"}) {
      std::tm parts{};
      const char* end = strptime(time.c_str(), form, &parts);
      if (end != nullptr && *end == '\0') return 60 * parts.tm_hour + parts.tm_min;
    }
    fail("\"{}\" is no range of hours; write it as 07:00-19:00", hours);
  };
  const std::size_t hyphen = text.find('-');
  first_minute_ = static_cast<std::int16_t>(minute_of(text.substr(0, hyphen)) % kDayMinutes);
  end_minute_ = static_cast<std::int16_t>(minute_of(hyphen == std::string::npos ? "" : text.substr(hyphen + 1)));
  if (first_minute_ == end_minute_) fail("the hours \"{}\" end when they begin", hours);
}

std::string_view ValidTimes::objection_at(const std::tm& local) const {
  if (digits_of(local) < from_) return "not yet valid";
  if (digits_of(local) > until_) return "expired";
  const int minute = 60 * local.tm_hour + local.tm_min;
  const bool passes_midnight = end_minute_ < first_minute_;
  const bool is_after_midnight = passes_midnight && minute < end_minute_;
  if ((days_ >> (local.tm_wday + (is_after_midnight ? kDaysInWeek - 1 : 0)) % kDaysInWeek & 1U) == 0)
    return "not valid on this day";
  if (!is_after_midnight && (minute < first_minute_ || (!passes_midnight && minute >= end_minute_)))
    return "not valid at this hour";
  return {};
}

}  // namespace thimble::watch
