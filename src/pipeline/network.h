// A model as loaded: what all of its sessions share.
#pragma once

#include <memory>
#include <string>

#include "graph/graph.h"
#include "runtime/weight_store.h"

namespace thimble::pipeline {

struct Network {
  Network(std::string model_name, graph::Graph simplified, runtime::StoredWeights stored)
      : name(std::move(model_name)), graph(std::move(simplified)), weights(std::move(stored)) {}

  const std::string name;  // For messages.
  const graph::Graph graph;
  runtime::WeightStore weights;
};

using NetworkPtr = std::shared_ptr<Network>;

// From an ONNX or `.thimble` file.
NetworkPtr load_network(const std::string& path);

// From a graph that was built in memory.
NetworkPtr make_network(std::string name, graph::Graph graph);

}  // namespace thimble::pipeline
