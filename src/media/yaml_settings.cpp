#include "media/yaml_settings.h"

#include <algorithm>
#include <clocale>
#include <cmath>
#include <cstdlib>

#include "base/paths.h"
#include "media/yaml_events.h"
#include "report/suggestion.h"

namespace thimble::media {
namespace {

constexpr std::size_t kMostValues = 20'000;

Setting read_value(YamlEvents& events, std::string key, std::size_t line, int depth, std::size_t& values) {
  if (depth > kMaxYamlDepth) fail("line {}: the YAML is nested more than {} deep", events.line(), kMaxYamlDepth);
  if (++values > kMostValues) fail("line {}: there are more than {} values", events.line(), kMostValues);
  Setting setting{.line = line, .key = std::move(key)};
  if (events.type() == YAML_ALIAS_EVENT)
    setting.refuse("is an alias; write its value out, or quote a name that starts with *");
  if (events.type() == YAML_SEQUENCE_START_EVENT) {
    setting.kind = YamlKind::list;
    while (events.next() != YAML_SEQUENCE_END_EVENT)
      setting.items.push_back(read_value(events, setting.key, events.line(), depth + 1, values));
  } else if (events.type() == YAML_MAPPING_START_EVENT) {
    setting.kind = YamlKind::map;
    while (events.next() != YAML_MAPPING_END_EVENT) {
      std::string name = events.scalar();
      const std::size_t name_line = events.line();
      if (const Setting* earlier = setting.find(name))
        fail("line {}: `{}` is already on line {}", name_line, name, earlier->line);
      events.next();
      setting.items.push_back(read_value(events, std::move(name), name_line, depth + 1, values));
    }
  } else if (!events.is_null()) {
    setting.kind = YamlKind::scalar;
    setting.scalar = events.scalar();
  }
  return setting;
}

}  // namespace

void Setting::refuse(std::string_view problem) const {
  fail("line {}: {} {}", line, key.empty() ? "the file" : format("`{}`", key), problem);
}

void Setting::require_keys(std::string_view known) const {
  if (kind != YamlKind::map && kind != YamlKind::absent) refuse("must hold lines of `key: value`");
  std::vector<std::string> names;
  for (std::size_t start = 0; start < known.size();) {
    const std::size_t end = std::min(known.find(' ', start), known.size());
    names.emplace_back(known.substr(start, end - start));
    start = end + 1;
  }
  for (const Setting& item : items) {
    if (std::ranges::count(names, item.key) > 0) continue;
    const std::string nearest = report::suggestion(item.key, names);
    fail("line {}: there is no key `{}`{}", item.line, item.key,
         nearest.empty() ? format("; the keys here are {}", known) : nearest);
  }
}

const Setting* Setting::find(std::string_view wanted) const {
  const auto found = std::ranges::find(items, wanted, &Setting::key);
  return kind == YamlKind::map && found != items.end() ? &*found : nullptr;
}

const std::string& Setting::text() const {
  if (kind != YamlKind::scalar) refuse(kind == YamlKind::absent ? "has no value" : "must be a single value");
  if (scalar.find('\0') != std::string::npos) refuse("holds a NUL");
  return scalar;
}

double Setting::number(double least, double most) const {
  static const locale_t plain_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  const double value = strtod_l(text().c_str(), &end, plain_locale);
  if (scalar.empty() || *end != '\0' || !(value >= least && value <= most))
    refuse(format("must be a number from {} to {}, not \"{}\"", least, most, scalar));
  return value;
}

int Setting::whole_number(int least, int most) const {
  const double value = number(least, most);
  if (value != std::floor(value)) refuse(format("must be a whole number, not {}", scalar));
  return static_cast<int>(value);
}

bool Setting::flag() const {
  constexpr std::string_view kWords[] = {"true", "false", "yes", "no", "on", "off"};
  return choice(kWords) % 2 == 0;
}

std::size_t Setting::choice(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, lower_case(text()));
  if (found != names.end()) return found - names.begin();
  std::string all;
  for (const std::string_view name : names) all += format("{}{}", all.empty() ? "" : ", ", name);
  refuse(format("cannot be \"{}\"; write one of {}", scalar, all));
}

std::span<const Setting> Setting::list() const {
  if (kind == YamlKind::list || kind == YamlKind::absent) return items;
  return {this, 1};
}

std::vector<double> Setting::numbers(double least, double most) const {
  if (kind != YamlKind::list) return {number(least, most)};
  std::vector<double> all;
  for (const Setting& item : items) {
    const std::vector<double> own = item.numbers(least, most);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

Setting parse_settings(std::string_view text) {
  YamlEvents events(text);
  events.next();
  if (events.next() != YAML_DOCUMENT_START_EVENT) return {.line = 1};
  events.next();
  std::size_t values = 0;
  Setting root = read_value(events, "", events.line(), 0, values);
  events.next();
  if (events.next() != YAML_STREAM_END_EVENT) fail("line {}: a second document begins", events.line());
  return root;
}

}  // namespace thimble::media
