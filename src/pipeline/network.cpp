#include "pipeline/network.h"

#include "plan/simplify.h"
#include "runtime/packed_model.h"

namespace thimble::pipeline {

NetworkPtr load_network(const std::string& path) {
  runtime::LoadedModel model = runtime::load_model(path);
  return std::make_shared<Network>(path, std::move(model.graph), std::move(model.weights));
}

NetworkPtr make_network(std::string name, graph::Graph graph) {
  plan::simplify(graph);
  return std::make_shared<Network>(std::move(name), std::move(graph), runtime::StoredWeights());
}

}  // namespace thimble::pipeline
