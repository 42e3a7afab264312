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

void write_totals(JsonWriter& json, const Totals& totals) {
  for (const auto& key : kTotalsKeys) json.field(key.name, totals.*key.member);
  json.field("live_bytes", totals.live_bytes()).field("live_blocks", totals.live_blocks());
}

void write_location(JsonWriter& json, const Location& location) {
  json.begin_object();
  if (!location.function.empty()) json.field("function", location.function);
  if (!location.file.empty()) json.field("file", location.file).field("line", location.line);
  if (!location.module.empty()) json.field("module", location.module);
  json.field("address", location.address).end_object();
}

void write_process(JsonWriter& json, const Process& process) {
  json.begin_object().field("pid", process.pid).field("parent_pid", process.parent_pid).field("forked", process.forked);
  write_list(json, "command", process.command);
  write_totals(json, process.totals);
  const Timeline& timeline = process.timeline;
  json.key("timeline").begin_object().field("interval_ns", timeline.interval_ns).field("peak_ns", timeline.peak_ns);
  write_list(json, "highest_bytes", timeline.highest_bytes);
  write_list(json, "last_bytes", timeline.last_bytes);
  json.end_object().key("sites").begin_array();
  for (const Site& site : process.sites) {
    json.begin_object();
    for (const auto& key : kUsageKeys) json.field(key.name, site.usage.*key.member);
    write_list(json, "stack", site.stack);
    json.end_object();
  }
  json.end_array().end_object();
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
  if (profile.route == "ltrace") json.field("lines_not_understood", profile.lines_not_understood);
  write_list(json, "not_seen", profile.not_seen);
  json.key("processes").begin_array();
  for (const Process& process : profile.processes) write_process(json, process);
  json.end_array().key("locations").begin_array();
  for (const Location& location : profile.locations) write_location(json, location);
  json.end_array().end_object();
  return text + "\n";
}

}  // namespace thimble::heap
