#include "graph/uses.h"

namespace thimble::graph {

Uses::Uses(const Graph& graph) : entries_(graph.tensors.size()) {
  for (const Node& node : graph.nodes) {
    for (const TensorId id : node.inputs) {
      if (id != kNone) entries_[static_cast<std::size_t>(id)].readers.push_back(&node);
    }
    for (const TensorId id : node.outputs) {
      if (id != kNone) entries_[static_cast<std::size_t>(id)].producer = &node;
    }
  }
  for (const Port& port : graph.outputs) entries_[static_cast<std::size_t>(port.tensor)].is_output = true;
}

const Node* Uses::only_reader(TensorId id) const {
  return readers(id).size() == 1 && !is_output(id) ? readers(id)[0] : nullptr;
}

}  // namespace thimble::graph
