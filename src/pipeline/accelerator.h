// Another engine for a detector, with a budget of its own.
#pragma once

#include <memory>

#include "engine/engine.h"

namespace thimble::pipeline {

class Accelerator {
 public:
  Accelerator(std::unique_ptr<engine::Engine> opened, std::size_t budget)
      : engine(std::move(opened)), budget_bytes(budget) {}

  const std::unique_ptr<engine::Engine> engine;
  const std::size_t budget_bytes;  // 0 for none.
};

}  // namespace thimble::pipeline
