#pragma once

#include <optional>

#include "pipeline/tensor_runner.h"

namespace thimble {

struct Model::State {
  State(model::NetworkPtr loaded, const pipeline::Settings& wanted) : network(std::move(loaded)), settings(wanted) {}

  const model::NetworkPtr network;
  const pipeline::Settings settings;
  std::optional<pipeline::TensorRunner>
      runner;  // Made at the first run, so that a model that is only shared has no threads.
};

}  // namespace thimble
