// Who makes and who reads each tensor. It is a snapshot: build it again after changing the nodes.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace thimble::graph {

class Uses {
 public:
  explicit Uses(const Graph& graph);

  // Null for graph inputs and constants.
  const Node* producer(TensorId id) const { return entry(id).producer; }
  // In graph order; a node appears once for each operand that reads the tensor.
  std::span<const Node* const> readers(TensorId id) const { return entry(id).readers; }
  bool is_output(TensorId id) const { return entry(id).is_output; }
  // The node that reads `id`, if nothing else does and it is no graph output; otherwise null.
  const Node* only_reader(TensorId id) const;

 private:
  struct Entry {
    const Node* producer = nullptr;
    std::vector<const Node*> readers;
    bool is_output = false;
  };

  const Entry& entry(TensorId id) const { return entries_[static_cast<std::size_t>(id)]; }

  std::vector<Entry> entries_;
};

}  // namespace thimble::graph
