// MQTT's topics, and the messages by which Home Assistant finds each camera by itself.
#pragma once

#include <string>
#include <vector>

#include "watch/config/config.h"

namespace thimble::watch {

struct Message {
  std::string topic;
  std::string payload;
};

// "online" or "offline": of the service, or of one camera.
std::string status_topic(const MqttConfig& config, const std::string& camera = {});
std::string event_topic(const MqttConfig& config, const std::string& camera);

// To be retained. None if discovery is off.
std::vector<Message> discovery_messages(const MqttConfig& config, const std::string& camera);

}  // namespace thimble::watch
