// Where the threads of a head's stages put the boxes of one run.
#pragma once

#include <algorithm>
#include <mutex>

#include "engine/engine.h"

namespace thimble::cpu {

class BoxCollector {
 public:
  explicit BoxCollector(const engine::Run& run) : run_(run) {}

  const engine::BoxRules& rules() const { return *run_.rules; }

  // Keeps the box if its class is wanted. For many threads at once, in any order.
  void add(const vision::Candidate& box, const float* extras) noexcept {
    const std::vector<int>& classes = rules().classes;
    if (!classes.empty() && !std::ranges::binary_search(classes, box.class_index)) return;
    const std::lock_guard lock(mutex_);
    run_.candidates->add(box, extras);
  }

 private:
  const engine::Run& run_;
  std::mutex mutex_;
};

}  // namespace thimble::cpu
