// What the networks of a service hold on a GPU, summed up for its health and its metrics.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tasks/session.h"

namespace thimble::tasks {

// It can be read from any thread once it has been made, unlike the sessions themselves.
class GpuUse {
 public:
  // One that runs on the CPU adds nothing.
  void add(const Session& session);
  void add(const GpuUse& other);

  bool is_empty() const { return weights_.empty(); }
  const std::string& name() const { return name_; }
  // Those of one network count once.
  std::size_t weight_bytes() const;
  std::size_t arena_bytes() const { return arena_bytes_; }
  // As engine::Usage's.
  std::size_t context_bytes() const { return context_bytes_; }

 private:
  struct Weights {
    const model::Network* network;
    std::size_t bytes;
  };

  void add(const Weights& weights);

  std::string name_;
  std::vector<Weights> weights_;
  std::size_t arena_bytes_ = 0;
  std::size_t context_bytes_ = 0;
};

}  // namespace thimble::tasks
