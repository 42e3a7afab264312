#include "watch/event.h"

#include <ctime>

#include "base/format.h"
#include "report/json.h"

namespace thimble::watch {

std::string to_json(const Event& event, bool is_stale) {
  std::string line;
  report::JsonWriter json(line);
  const auto optional = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) json.field(key, value);
  };
  json.begin_object()
      .field("event", event.name())
      .field("camera", event.camera)
      .field("time", utc_text(event.unix_seconds));
  if (event.offset) json.key("offset").fixed(*event.offset, 3);
  if (event.text) json.field("text", *event.text).key("text_confidence").fixed(event.text_confidence, 4);
  if (event.verdict) {
    json.field("allowed", event.is_allowed() && !is_stale).field("listed", event.verdict->is_listed);
    optional("entry", event.verdict->entry);
    optional("name", event.verdict->name);
    json.field("reason", event.verdict->reason);
  }
  optional("zone", event.zone);
  optional("line", event.line);
  optional("side", event.side);
  if (event.subject > 0) {
    json.field("label", event.label).field("track", event.subject);
    json.field("motion", kMotionNames[static_cast<std::size_t>(event.motion)]);
    json.key("score").fixed(event.score, 4).key("box").begin_array();
    for (const float edge : {event.box.x1, event.box.y1, event.box.x2, event.box.y2}) json.fixed(edge, 1);
    json.end_array();
  }
  optional("detail", event.detail);
  if (is_stale) json.field("stale", true);
  json.field("id", event.id).end_object();
  return line;
}

std::string utc_text(double unix_seconds) {
  const auto milliseconds = static_cast<std::int64_t>(unix_seconds * 1000);
  const std::time_t seconds = milliseconds / 1000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                parts.tm_hour, parts.tm_min, parts.tm_sec, milliseconds % 1000);
}

double unix_now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

}  // namespace thimble::watch
