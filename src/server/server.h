// `thimble serve`: the workers and both protocols, put together.
#pragma once

#include <cstddef>
#include <string>

#include "base/function_ref.h"
#include "server/models.h"
#include "server/options.h"

namespace thimble::server {

struct Addresses {
  std::string http;
  std::string zmq;  // Empty without ZeroMQ.
  int most_zmq_peers = 0;
  std::size_t most_tensor_bytes = 0;
};

// Serves until SIGINT or SIGTERM. It changes the signals and the allocator of the whole process, so call it before
// any other thread exists. `settings` covers all workers together.
void serve(Models models, const Catalogue& catalogue, const Options& options, const pipeline::Settings& settings,
           FunctionRef<void(const Addresses&)> on_ready);

}  // namespace thimble::server
