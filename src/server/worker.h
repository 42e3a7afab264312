// Does one job at a time. It has an arena for each network, and neither their number nor their size ever changes.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "server/intake/jobs.h"
#include "server/models.h"

namespace thimble::server {

class Worker {
 public:
  // Compiles the networks, but loads nothing. `settings` has this worker's own threads, and no budget.
  Worker(const Models& models, const pipeline::Settings& settings);

  std::deque<pipeline::ObjectFinder>& detectors() { return detectors_; }
  pipeline::PlateFinder* plates() { return plates_ ? &*plates_ : nullptr; }

  // Loads and runs each network once, so that the first client waits no longer than the others.
  void warm_up();

  // Until the queue is closed. A picture that takes more than `decoding_bytes` is refused.
  void serve(JobQueue& queue, std::size_t decoding_bytes);

 private:
  void find_objects(Job& job, std::size_t decoding_bytes);
  void read_plates(Job& job, std::size_t decoding_bytes);

  const Models& models_;
  std::deque<pipeline::ObjectFinder> detectors_;
  std::optional<pipeline::PlateFinder> plates_;
};

}  // namespace thimble::server
