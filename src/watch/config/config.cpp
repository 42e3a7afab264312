#include "watch/config/config.h"

#include <algorithm>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/paths.h"
#include "base/thread_pool.h"
#include "media/unicode.h"
#include "report/suggestion.h"
#include "watch/config/allow_list.h"
#include "watch/config/values.h"

namespace thimble::watch {
namespace {

constexpr std::size_t kMostCameras = 64;
constexpr std::size_t kMostOutputs = 16;
constexpr std::size_t kLeastKeyBytes = 8;
constexpr std::string_view kPrecisions[] = {"full", "half"};

std::span<const Setting> entries_of(const Setting& map, std::size_t most) {
  if (map.kind != media::YamlKind::map && map.kind != media::YamlKind::absent)
    map.refuse("must hold a name on each line, with its settings below it");
  if (map.items.size() > most) map.refuse(format("has more than {} entries", most));
  return map.items;
}

// A rule that names what is not there would never fire, and nobody would know why.
std::vector<std::string> names_among(const Setting& setting, const std::vector<std::string>& known) {
  std::vector<std::string> names;
  for (const Setting& item : setting.list()) {
    if (std::ranges::count(known, item.text()) == 0)
      item.refuse(
          format("names \"{}\", and there is none such{}", item.text(), report::suggestion(item.text(), known)));
    names.push_back(item.text());
  }
  if (names.empty()) setting.refuse("names nothing");
  return names;
}

void read_condition(const Setting& item, const Config& config, Rule& rule) {
  std::vector<std::string> known;
  for (const CameraConfig& camera : config.cameras) {
    if (item.key == "camera") known.push_back(camera.name);
    for (const Zone& zone : item.key == "zone" ? camera.layout.zones : std::vector<Zone>()) known.push_back(zone.name);
    for (const Line& line : item.key == "line" ? camera.layout.lines : std::vector<Line>()) known.push_back(line.name);
  }
  if (item.key == "event") rule.events = names_among(item, {kEventNames.begin(), kEventNames.end()});
  if (item.key == "camera") rule.cameras = names_among(item, known);
  if (item.key == "zone") rule.zones = names_among(item, known);
  if (item.key == "line") rule.lines = names_among(item, known);
  if (item.key == "side") rule.sides = names_among(item, {"left", "right"});
  for (const Setting& label : item.key == "label" ? item.list() : std::span<const Setting>())
    rule.labels.push_back(lower_case(label.text()));
  if (item.key != "allowed" && item.key != "listed") return;
  if (!config.allow_list) item.refuse("needs an `allow_list`");
  (item.key == "allowed" ? rule.is_allowed : rule.is_listed) = item.flag();
}

Rule rule_of(const Setting& setting, const Config& config) {
  setting.require_keys("when to");
  const Setting& when = required(setting, "when");
  when.require_keys("event camera zone line side label allowed listed");
  Rule rule{.line = when.line};
  for (const Setting& item : when.items) read_condition(item, config, rule);
  if (rule.is_allowed && !rule.events.empty() && std::ranges::count(rule.events, "arrived") == 0)
    when.refuse("can never hold, since only `arrived` is allowed or refused; other events are `listed`");
  std::vector<std::string> outputs;
  outputs.reserve(config.outputs.size());
  for (const OutputConfig& output : config.outputs) outputs.push_back(output.name);
  for (const std::string& name : names_among(required(setting, "to"), outputs))
    rule.outputs.push_back(std::ranges::find(outputs, name) - outputs.begin());
  return rule;
}

void read_rules(const Setting& root, Config& config) {
  if (const Setting* rules = root.find("rules")) {
    for (const Setting& rule : rules->list()) config.rules.push_back(rule_of(rule, config));
  }
  for (std::size_t index = 0; index < config.outputs.size(); ++index) {
    const auto names_it = [&](const Rule& rule) { return std::ranges::count(rule.outputs, index) > 0; };
    if (std::ranges::any_of(config.rules, names_it)) continue;
    if (std::holds_alternative<CommandConfig>(config.outputs[index].way))
      required(root, "outputs").items[index].refuse("is a command, so a rule must say when it runs");
    config.rules.push_back({.outputs = {index}});
  }
}

// Each may be just its file.
const Setting* file_of(const Setting& setting, std::string_view keys) {
  if (setting.kind != media::YamlKind::map) return &setting;
  setting.require_keys(keys);
  return &required(setting, "file");
}

AllowListConfig allow_list_of(const Setting& setting, const Values& values) {
  constexpr std::string_view kDateOrders[] = {"day-first", "month-first"};
  AllowListConfig list{values.readable_path(*file_of(setting, "file forgive dates"))};
  if (const Setting* forgive = setting.find("forgive"))
    list.forgiven = forgive->whole_number(0, AllowList::kMostForgiven);
  if (const Setting* dates = setting.find("dates")) list.dates = static_cast<DateOrder>(dates->choice(kDateOrders));
  return list;
}

RecordConfig record_of(const Setting& setting, const Values& values) {
  RecordConfig record{values.path(*file_of(setting, "file keep_days max_size pictures"))};
  if (const Setting* days = setting.find("keep_days")) record.keep_days = days->number(1e-5, 36500);
  if (const Setting* pictures = setting.find("pictures")) record.keeps_pictures = pictures->flag();
  if (const Setting* size = setting.find("max_size")) {
    record.most_bytes = byte_size_of(*size);
    if (record.most_bytes < kMiB) size->refuse("must be at least 1M");
  }
  if (!is_folder(folder_of(record.path)))
    setting.refuse(format("is in {}, which is no folder", folder_of(record.path)));
  return record;
}

PageConfig page_of(const Setting& setting, Values& values) {
  setting.require_keys("key host port");
  PageConfig page{.key = values.secret(required(setting, "key"))};
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (page.key.size() < kLeastKeyBytes || !std::ranges::all_of(page.key, is_visible))
    required(setting, "key").refuse(format("must have at least {} characters of ASCII, and no blank", kLeastKeyBytes));
  if (const Setting* host = setting.find("host")) page.host = host->text();
  if (const Setting* port = setting.find("port")) page.port = port->whole_number(0, UINT16_MAX);
  return page;
}

Device device_of(const Setting& setting) {
  constexpr std::string_view kNames[] = {"cpu", "cuda", "auto"};
  constexpr Device kDevices[] = {Device::cpu, Device::cuda, Device::any};
  return kDevices[setting.choice(kNames)];
}

void read_config(const Setting& root, Config& config) {
  root.require_keys("cameras budget threads precision device allow_list outputs rules record page");
  Values values(folder_of(config.path));
  config.settings.scope = budget::Scope::process;
  const Setting& cameras = required(root, "cameras");
  for (const Setting& camera : entries_of(cameras, kMostCameras))
    config.cameras.push_back(parse_camera(camera, values));
  if (config.cameras.empty()) cameras.refuse("has none");
  for (const Setting& item : root.items) {
    if (item.key == "budget") config.settings.budget_bytes = std::min<std::uint64_t>(byte_size_of(item), SIZE_MAX);
    if (item.key == "threads") config.settings.threads = item.whole_number(1, ThreadPool::kMaxThreads);
    if (item.key == "precision")
      config.settings.precision = item.choice(kPrecisions) == 1 ? Precision::half : Precision::full;
    if (item.key == "device") config.settings.device = device_of(item);
    if (item.key == "record") config.record = record_of(item, values);
    if (item.key == "page") config.page = page_of(item, values);
    if (item.key == "allow_list") config.allow_list = allow_list_of(item, values);
    for (const Setting& output : item.key == "outputs" ? entries_of(item, kMostOutputs) : std::span<const Setting>())
      config.outputs.push_back(parse_output(output, values));
  }
  read_rules(root, config);

  for (const Setting& item : root.items) {
    if (item.key == "allow_list") config.fingerprint += item.key;
    if (item.key != "allow_list" && item.key != "rules" && item.key != "cameras")
      config.fingerprint += item.key + fingerprint_of(item);
  }
  for (const Setting& camera : cameras.items)
    config.fingerprint += camera.key + fingerprint_of(camera, "zones lines masks approach motion");
  config.fingerprint += values.secrets();
}

}  // namespace

bool Rule::matches(const Event& event) const {
  const auto allows = [](const std::vector<std::string>& names, std::string_view name) {
    return names.empty() || std::ranges::count(names, name) > 0;
  };
  if (is_allowed && (event.kind != EventKind::arrived || !event.verdict || event.is_allowed() != *is_allowed))
    return false;
  if (is_listed && (!event.verdict || event.verdict->is_listed != *is_listed)) return false;
  return allows(events, event.name()) && allows(cameras, event.camera) && allows(zones, event.zone) &&
         allows(lines, event.line) && allows(sides, event.side) && allows(labels, lower_case(event.label));
}

Config parse_config(std::string_view text, const std::string& path) {
  Config config{path};
  try {
    if (text.size() > kMostConfigBytes) fail("it is longer than {} bytes", kMostConfigBytes);
    read_config(media::parse_settings(media::decode_text(text)), config);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  return config;
}

}  // namespace thimble::watch
