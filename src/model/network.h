// A model as loaded: what all of its sessions share.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "graph/graph.h"
#include "model/weight_store.h"

namespace thimble::model {

struct Network {
  Network(std::string model_name, graph::Graph simplified, StoredWeights stored)
      : name(std::move(model_name)), graph(std::move(simplified)), weights(std::move(stored)) {}

  const std::string name;  // For messages.
  const graph::Graph graph;
  WeightStore weights;
};

using NetworkPtr = std::shared_ptr<Network>;

// From an ONNX or `.thimble` file.
NetworkPtr load_network(const std::string& path);

// From the bytes of such a file, which are copied and need not outlive the call. The copy is a file in memory: the
// system counts all of it, but the process's resident set only the blocks that a plan maps.
NetworkPtr load_network(std::span<const std::byte> bytes, std::string name);

// From a graph that was built in memory.
NetworkPtr make_network(std::string name, graph::Graph graph);

// Roughly what a graph takes on the heap. It errs on the high side.
std::size_t heap_bytes(const graph::Graph& graph);

}  // namespace thimble::model
