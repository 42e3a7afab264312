// The ways in which events leave the service.
#pragma once

#include <memory>
#include <string_view>

#include "watch/board.h"
#include "watch/config/config.h"
#include "watch/outputs/outbox.h"

namespace thimble::watch {

// A line of JSON for each event.
std::unique_ptr<Sink> make_printer(int descriptor);

// Runs the program once for each event, with its JSON on standard input. A status other than 0 is a failure.
std::unique_ptr<Sink> make_command(const CommandConfig& config);
// Throws if a command's argument has {braces} around a word that no event has.
void check_placeholders(std::string_view argument);

// POSTs the JSON. libcurl is loaded here, and only here.
std::unique_ptr<Sink> make_webhook(const WebhookConfig& config);

std::unique_ptr<Sink> make_mqtt(const MqttConfig& config, double timeout_seconds, std::shared_ptr<Board> board);

}  // namespace thimble::watch
