// The service's one file, as values. docs/watch.md lists its keys.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "streams/motion_options.h"
#include "streams/video_options.h"
#include "tasks/plates/plates.h"
#include "watch/config/valid_times.h"
#include "watch/scene/layout.h"
#include "watch/scene/narrator.h"

namespace thimble::watch {

struct ModelConfig {
  std::optional<std::string> detector;  // For plates, each that is not named is the built-in one.
  std::optional<std::string> reader;
  tasks::PlateOptions options;  // Its `text` is for plates alone.
  std::size_t line = 0;
  std::string fingerprint;  // Cameras that have the same share their networks.
};

struct CameraConfig {
  std::string name;
  std::string source;       // Both with their passwords.
  std::string read_source;  // Opened only while there is something to read. Empty for none.
  streams::VideoOptions video;
  ModelConfig model;
  NarratorOptions narration;
  Layout layout;
  std::optional<streams::MotionOptions> motion;
};

struct CommandConfig {
  std::vector<std::string> arguments;
  std::vector<bool> is_secret;  // Such an argument is passed as it is.
};

struct WebhookConfig {
  std::string url;
  std::vector<std::string> headers;  // Whole lines.
  std::string ca_file;
};

struct MqttConfig {
  std::string host;
  int port = 0;
  bool uses_tls = false;
  std::string ca_file;
  std::string user;
  std::string password;
  std::string topic = "thimble";
  std::string discovery = "homeassistant";  // Empty for none.
};

struct OutputConfig {
  std::string name;
  std::variant<CommandConfig, WebhookConfig, MqttConfig> way;
  double timeout_seconds = 5;
  double fresh_seconds = 3;    // An older event is stale.
  std::optional<int> retries;  // Unset for no end of them.
};

// An empty list allows any.
struct Rule {
  std::vector<std::string> events, cameras, zones, lines, sides, labels;
  std::optional<bool> is_allowed;
  std::optional<bool> is_listed;
  std::vector<std::size_t> outputs;
  std::size_t line = 0;

  bool matches(const Event& event) const;
  // Whether the mere delivery of its events can let a vehicle in.
  bool opens() const { return is_allowed.value_or(false) || is_listed.value_or(false); }
};

struct AllowListConfig {
  std::string path;
  int forgiven = 0;
  DateOrder dates = DateOrder::unknown;
};

struct RecordConfig {
  std::string path;
  double keep_days = 30;
  std::uint64_t most_bytes = std::uint64_t{1} << 30;
  bool keeps_pictures = true;
};

struct PageConfig {
  std::string host = "127.0.0.1";
  int port = 8971;
  std::string key;
};

struct Config {
  std::string path;
  tasks::Settings settings;
  std::vector<CameraConfig> cameras;
  std::vector<OutputConfig> outputs;
  std::vector<Rule> rules;
  std::optional<AllowListConfig> allow_list;
  std::optional<RecordConfig> record;
  std::optional<PageConfig> page;
  // Of all that cannot be changed while it runs, which is all but the layouts, the gates, the rules and the list.
  std::string fingerprint;
};

inline constexpr std::size_t kMostConfigBytes = std::size_t{256} * 1024;

// `text` is the content of the file at `path`, beside which other files are looked for. It reads secrets, labels and
// descriptions of heads. Throws, naming the file and the line, and never a secret.
Config parse_config(std::string_view text, const std::string& path);

}  // namespace thimble::watch
