#include "tasks/gpu_use.h"

#include <algorithm>

namespace thimble::tasks {

void GpuUse::add(const Weights& weights) {
  const auto same = std::ranges::find(weights_, weights.network, &Weights::network);
  if (same == weights_.end()) return weights_.push_back(weights);
  same->bytes = std::max(same->bytes, weights.bytes);
}

void GpuUse::add(const Session& session) {
  if (!session.is_on_device()) return;
  const engine::Usage usage = session.engine().usage();
  name_ = session.engine().description();
  add(Weights{&session.network(), usage.weight_bytes});
  arena_bytes_ += usage.arena_bytes;
  context_bytes_ = std::max(context_bytes_, usage.context_bytes);
}

void GpuUse::add(const GpuUse& other) {
  if (other.is_empty()) return;
  name_ = other.name_;
  for (const Weights& weights : other.weights_) add(weights);
  arena_bytes_ += other.arena_bytes_;
  context_bytes_ = std::max(context_bytes_, other.context_bytes_);
}

std::size_t GpuUse::weight_bytes() const {
  std::size_t bytes = 0;
  for (const Weights& weights : weights_) bytes += weights.bytes;
  return bytes;
}

}  // namespace thimble::tasks
