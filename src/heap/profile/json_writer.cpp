#include <span>

#include "base/format.h"
#include "heap/profile/json_keys.h"
#include "heap/profile/profile_json.h"
#include "report/json.h"

namespace thimble::heap {
namespace {

using report::JsonWriter;

template <class T>
void write_list(JsonWriter& json, std::string_view name, const std::vector<T>& items) {
  json.key(name).begin_array();
  for (const T& item : items) json.value(item);
  json.end_array();
}

// A figure that was not measured is left out, rather than given as 0.
void write_if_known(JsonWriter& json, std::string_view name, std::uint64_t bytes, const Totals& totals) {
  const bool may_be_zero = totals.peak_bytes + totals.mapped_peak_bytes == 0 && !name.ends_with("rss_bytes");
  if (bytes > 0 || may_be_zero) json.field(name, bytes);
}

void write_totals(JsonWriter& json, const Totals& totals) {
  for (const auto& key : kTotalsKeys) json.field(key.name, totals.*key.member);
  json.field("live_bytes", totals.live_bytes()).field("live_blocks", totals.live_blocks());
  for (const auto& key : kLaterTotalsKeys) write_if_known(json, key.name, totals.*key.member, totals);
}

void write_location(JsonWriter& json, const Location& location) {
  json.begin_object();
  if (!location.function.empty()) json.field("function", location.function);
  if (!location.file.empty()) json.field("file", location.file).field("line", location.line);
  if (!location.module.empty()) json.field("module", location.module);
  json.field("address", location.address).end_object();
}

void write_timeline(JsonWriter& json, std::string_view name, const Timeline& timeline) {
  json.key(name).begin_object().field("interval_ns", timeline.interval_ns).field("peak_ns", timeline.peak_ns);
  write_list(json, "highest_bytes", timeline.highest_bytes);
  write_list(json, "last_bytes", timeline.last_bytes);
  json.end_object();
}

void write_sites(JsonWriter& json, std::string_view name, const std::vector<Site>& sites,
                 std::span<const JsonKey<Usage>> keys, bool with_growth) {
  json.key(name).begin_array();
  for (const Site& site : sites) {
    json.begin_object();
    for (const auto& key : keys) json.field(key.name, site.usage.*key.member);
    if (with_growth) {
      for (const auto& key : kGrowthKeys) json.field(key.name, site.usage.*key.member);
    }
    write_list(json, "stack", site.stack);
    json.end_object();
  }
  json.end_array();
}

void write_owners(JsonWriter& json, const std::vector<Owner>& owners) {
  json.key("resident_owners").begin_array();
  for (const Owner& owner : owners) {
    json.begin_object().field("kind", kOwnerKindNames[static_cast<int>(owner.kind)]).field("name", owner.name);
    json.field("bytes", owner.bytes);
    write_list(json, "stack", owner.stack);
    json.end_object();
  }
  json.end_array();
}

void write_modules(JsonWriter& json, const Profile& profile) {
  json.key("modules").begin_array();
  for (const auto& [path, id] : profile.build_ids) {
    std::string digits;
    for (const unsigned char byte : id) digits += format("{:02x}", byte);
    json.begin_object().field("path", path).field("build_id", digits).end_object();
  }
  json.end_array();
}

void write_process(JsonWriter& json, const Process& process, bool with_growth) {
  json.begin_object().field("pid", process.pid).field("parent_pid", process.parent_pid).field("forked", process.forked);
  write_list(json, "command", process.command);
  write_totals(json, process.totals);
  json.field("start_ns", process.start_ns).field("duration_ns", process.duration_ns);
  write_timeline(json, "timeline", process.timeline);
  write_timeline(json, "mmap_timeline", process.mapped_timeline);
  write_timeline(json, "rss_timeline", process.resident_timeline);
  write_owners(json, process.owners);
  write_sites(json, "sites", process.sites, kUsageKeys, with_growth);
  write_sites(json, "mmap_sites", process.mapping_sites, kMappingUsageKeys, with_growth);
  json.end_object();
}

}  // namespace

std::string profile_to_json(const Profile& profile) {
  std::string text;
  JsonWriter json(text, 2);
  json.begin_object().field("format", kJsonFormat).field("version", kJsonVersion);
  json.field("route", profile.route).field("subject", profile.subject);
  if (profile.exit_status) json.field("exit_status", *profile.exit_status);
  if (profile.signal) json.field("signal", *profile.signal);
  json.field("overhead_bytes", profile.overhead_bytes);
  write_totals(json, profile.totals());
  for (const auto& key : kCombinedKeys) write_if_known(json, key.name, profile.combined.*key.member, profile.totals());
  if (profile.growth) {
    json.key("growth").begin_object().field("from_ns", profile.growth->from_ns).field("to_ns", profile.growth->to_ns);
    json.end_object();
  }
  if (profile.route == "ltrace")
    json.field("lines_not_understood", profile.lines_not_understood).field("calls_set_aside", profile.calls_set_aside);
  write_list(json, "not_seen", profile.not_seen);
  write_list(json, "unmeasured", profile.unmeasured);
  json.field("cut_short", profile.is_cut_short);
  write_modules(json, profile);
  json.key("processes").begin_array();
  for (const Process& process : profile.processes) write_process(json, process, profile.growth.has_value());
  json.end_array().key("locations").begin_array();
  for (const Location& location : profile.locations) write_location(json, location);
  json.end_array().end_object();
  return text + "\n";
}

}  // namespace thimble::heap
