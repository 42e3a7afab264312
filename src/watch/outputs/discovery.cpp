#include "watch/outputs/discovery.h"

#include <algorithm>
#include <cctype>

#include "base/format.h"
#include "base/function_ref.h"
#include "report/json.h"

namespace thimble::watch {

std::string status_topic(const MqttConfig& config, const std::string& camera) {
  return camera.empty() ? config.topic + "/status" : format("{}/{}/status", config.topic, camera);
}

std::string event_topic(const MqttConfig& config, const std::string& camera) {
  return format("{}/{}/event", config.topic, camera);
}

std::vector<Message> discovery_messages(const MqttConfig& config, const std::string& camera) {
  std::vector<Message> messages;
  if (config.discovery.empty()) return messages;
  std::string device = format("{}_{}", config.topic, camera);
  std::ranges::replace_if(device, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  const auto add = [&](std::string_view component, std::string_view object, std::string_view name,
                       const std::string& topic, FunctionRef<void(report::JsonWriter&)> write_rest) {
    Message& message =
        messages.emplace_back(Message{format("{}/{}/{}/{}/config", config.discovery, component, device, object)});
    report::JsonWriter json(message.payload);
    json.begin_object().field("name", name).field("unique_id", format("{}_{}", device, object));
    json.field("state_topic", topic).field("availability_topic", status_topic(config));
    json.key("device").begin_object().field("name", camera).field("model", "thimble");
    json.key("identifiers").begin_array().value(device).end_array().end_object();
    write_rest(json);
    json.end_object();
  };
  add("event", "event", "Event", event_topic(config, camera), [](report::JsonWriter& json) {
    json.field("value_template", "{{ dict(value_json, event_type=value_json.event) | to_json }}");
    json.key("event_types").begin_array();
    for (const std::string_view name : kEventNames) json.value(name);
    json.end_array();
  });
  add("sensor", "last_seen", "Last seen", event_topic(config, camera), [](report::JsonWriter& json) {
    json.field("value_template", "{{ value_json.get('text') or value_json.get('label') or this.state }}");
  });
  add("binary_sensor", "camera", "Camera", status_topic(config, camera), [](report::JsonWriter& json) {
    json.field("device_class", "connectivity").field("payload_on", "online").field("payload_off", "offline");
  });
  return messages;
}

}  // namespace thimble::watch
