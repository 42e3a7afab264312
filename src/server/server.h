// `thimble serve`: the workers and both protocols, put together.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "server/options.h"
#include "tasks/crew.h"

namespace thimble::server {

// In a reply, unless the user asks for more. Frigate's array overflows with more.
inline constexpr std::size_t kUsualMostBoxes = 20;

struct Models {
  tasks::Lineup lineup;
  std::vector<std::string> names;  // Of its detectors, in routes. The first is the default.
};

struct Addresses {
  std::string http;
  std::string zmq;  // Empty without ZeroMQ.
  int most_zmq_peers = 0;
  std::size_t most_tensor_bytes = 0;
};

// Serves until SIGINT or SIGTERM. It changes the signals and the allocator of the whole process, so call it before
// any other thread exists. `settings` covers all workers together.
void serve(Models models, const Options& options, const tasks::Settings& settings,
           FunctionRef<void(const Addresses&)> on_ready);

}  // namespace thimble::server
