// The entries under `outputs`.
#include <unistd.h>

#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "watch/config/values.h"
#include "watch/outputs/sinks.h"

namespace thimble::watch {
namespace {

constexpr int kMqttPort = 1883;
constexpr int kMqttTlsPort = 8883;
constexpr int kCommandRetries = 2;

bool can_be_run(const std::string& program) {
  if (program.find('/') != std::string::npos) return access(program.c_str(), X_OK) == 0;
  const char* const variable = std::getenv("PATH");
  const std::string folders = variable != nullptr ? variable : "/bin:/usr/bin";
  for (std::size_t start = 0; start < folders.size();) {
    const std::size_t end = std::min(folders.find(':', start), folders.size());
    if (access(format("{}/{}", folders.substr(start, end - start), program).c_str(), X_OK) == 0) return true;
    start = end + 1;
  }
  return false;
}

CommandConfig command_of(const Setting& output, Values& values) {
  const Setting& command = required(output, "command");
  if (command.kind != media::YamlKind::list || command.items.empty())
    command.refuse("must be a list of a program and its arguments, as in [gpioset, 0, 17=1]; no shell reads it");
  CommandConfig config;
  for (const Setting& word : command.items) {
    if (word.kind == media::YamlKind::map && word.find("file") == nullptr && word.find("env") == nullptr)
      word.refuse("has braces that YAML reads as a map; quote them, as in \"{text}\"");
    config.arguments.push_back(values.secret(word));
    config.is_secret.push_back(word.kind == media::YamlKind::map);
    if (word.kind == media::YamlKind::scalar) blaming(command, [&] { check_placeholders(word.text()); });
  }
  std::string& program = config.arguments[0];
  if (program.find('/') != std::string::npos) program = values.resolve(program);
  if (program.empty() || !can_be_run(program))
    command.refuse(format("starts with {}, which is no program that can be run", quotable(command.items[0], program)));
  return config;
}

WebhookConfig webhook_of(const Setting& output, Values& values) {
  const Setting& url = required(output, "webhook");
  WebhookConfig config{values.secret(url)};
  if (!config.url.starts_with("http://") && !config.url.starts_with("https://"))
    url.refuse("must begin with http:// or https://");
  if (const Setting* file = output.find("ca_file")) config.ca_file = values.readable_path(*file);
  const Setting* headers = output.find("headers");
  if (headers == nullptr) return config;
  if (headers->kind != media::YamlKind::map) headers->refuse("must hold lines of `Name: value`");
  for (const Setting& header : headers->items) {
    config.headers.push_back(format("{}: {}", name_of(header), values.secret(header)));
    if (config.headers.back().find_first_of("\r\n") != std::string::npos) header.refuse("has more than one line");
  }
  return config;
}

std::string topic_of(const Setting& setting) {
  const std::string& topic = setting.text();
  if (topic.empty() || topic.find_first_of("+#$") != std::string::npos || topic.ends_with('/'))
    setting.refuse("must be a topic with no +, # or $, and no / at its end");
  return topic;
}

MqttConfig mqtt_of(const Setting& output, Values& values) {
  const Setting& url = required(output, "mqtt");
  MqttConfig config{.uses_tls = url.text().starts_with("mqtts://")};
  std::string_view rest = url.text();
  const bool has_scheme = config.uses_tls || rest.starts_with("mqtt://");
  rest.remove_prefix(has_scheme ? rest.find("://") + 3 : 0);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  config.port = config.uses_tls ? kMqttTlsPort : kMqttPort;
  bool has_good_port = true;
  if (const std::size_t colon = rest.rfind(':'); colon != std::string_view::npos && !rest.ends_with(']')) {
    const auto [end, error] = std::from_chars(rest.begin() + colon + 1, rest.end(), config.port);
    has_good_port = end == rest.end() && error == std::errc() && config.port > 0 && config.port <= UINT16_MAX;
    rest = rest.substr(0, colon);
  }
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  if (!has_scheme || !has_good_port || rest.empty() || rest.find_first_of("@/ ") != std::string_view::npos)
    url.refuse("must be as in mqtt://host, or mqtts://host:8883; `user` and `password` are keys of their own");
  config.host = rest;
  for (const Setting& item : output.items) {
    if (item.key == "user") config.user = values.secret(item);
    if (item.key == "password") config.password = values.secret(item);
    if (item.key == "topic") config.topic = topic_of(item);
    if (item.key == "ca_file") config.ca_file = values.readable_path(item);
    if (item.key == "discovery")
      config.discovery = item.text() == "false" || item.text() == "off" || item.text() == "no" ? ""
                         : item.text() == "true"                                               ? config.discovery
                                                                                               : topic_of(item);
  }
  if (!config.password.empty()) required(output, "user");
  if (!config.ca_file.empty() && !config.uses_tls) url.refuse("must begin with mqtts:// for `ca_file` to be used");
  return config;
}

}  // namespace

OutputConfig parse_output(const Setting& output, Values& values) {
  OutputConfig config{name_of(output)};
  if (output.find("command") != nullptr) {
    output.require_keys("command timeout fresh retries");
    config.way = command_of(output, values);
    config.retries = kCommandRetries;
  } else if (output.find("webhook") != nullptr) {
    output.require_keys("webhook headers ca_file timeout fresh retries");
    config.way = webhook_of(output, values);
  } else {
    output.require_keys("command webhook mqtt user password topic discovery ca_file timeout fresh retries");
    if (output.find("mqtt") == nullptr) output.refuse("needs `command`, `webhook` or `mqtt`");
    config.way = mqtt_of(output, values);
  }
  if (const Setting* value = output.find("timeout")) config.timeout_seconds = value->number(0.1, 600);
  if (const Setting* value = output.find("fresh")) config.fresh_seconds = value->number(0.1, 86400);
  if (const Setting* value = output.find("retries")) config.retries = value->whole_number(0, 1'000'000);
  return config;
}

}  // namespace thimble::watch
