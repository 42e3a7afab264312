// Shares the budget out once, before anything is loaded. Whatever clients send later must fit its share, or is refused.
#pragma once

#include <cstddef>

#include "server/models.h"
#include "server/options.h"

namespace thimble::server {

struct MemoryPlan {
  pipeline::Settings worker_settings;
  std::size_t decoding_bytes = 0;  // For each worker.
  std::size_t spool_bytes = 0;
  // libzmq holds a whole tensor for each peer, so these two bound its memory.
  std::size_t most_tensor_bytes = 0;
  int most_zmq_peers = 0;
};

// Gives each model a fixed input size and a plan. Every library must already be loaded. Throws BudgetError.
MemoryPlan plan_memory(Models& models, const Options& options, const pipeline::Settings& settings);

}  // namespace thimble::server
