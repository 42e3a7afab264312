// What a server offers, and within which limits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_size.h"

namespace thimble::server {

struct Options {
  std::string host = "127.0.0.1";
  int port = 32168;          // CodeProject.AI's. With 0, any that is free.
  std::string zmq_endpoint;  // No ZeroMQ if empty.
  std::string api_key;       // None is needed if empty.
  int workers = 1;
  std::size_t queue_length = 32;
  std::uint64_t most_body_bytes = 32 * kMiB;
  double timeout_seconds = 30;
  float least_text_confidence = 0.5F;  // Of a plate that is reported.
  // Called from any thread.
  std::function<void(std::string_view)> warn;

  // Besides those that wait or are served, there is room for some that are sending or idle.
  std::size_t most_connections() const { return queue_length + static_cast<std::size_t>(workers) + 32; }
};

// What the protocols know of the models.
struct Catalogue {
  struct Detector {
    std::string name;
    std::function<std::string(int class_index)> label;
  };

  std::vector<Detector> detectors;  // The first is the default.
  bool has_plates = false;
  float least_text_confidence = 0;
};

}  // namespace thimble::server
