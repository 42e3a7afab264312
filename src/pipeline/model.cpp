#include "thimble/model.h"

#include "pipeline/model_state.h"

namespace thimble {

Model::Model(std::unique_ptr<State> state) : state_(std::move(state)) {}

Model::Model(const std::string& path, const Resources& resources)
    : state_(std::make_unique<State>(
          model::load_network(path),
          pipeline::Settings{.budget_bytes = resources.budget_bytes, .threads = resources.threads})) {}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

Model Model::share() const { return Model(std::make_unique<State>(state_->network, state_->settings)); }

std::vector<InputInfo> Model::inputs() const {
  const graph::Graph& graph = state_->network->graph;
  std::vector<InputInfo> inputs;
  for (const graph::Port& port : graph.inputs) {
    const graph::Shape& shape = graph.tensor(port.tensor).shape;
    inputs.push_back({port.name, port.declared_type, {shape.begin(), shape.end()}});
  }
  return inputs;
}

std::vector<std::string> Model::output_names() const {
  std::vector<std::string> names;
  for (const graph::Port& port : state_->network->graph.outputs) names.push_back(port.name);
  return names;
}

std::optional<std::string> Model::metadata(std::string_view key) const {
  const std::string* value = state_->network->graph.find_metadata(key);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

std::span<const TensorView> Model::run(std::span<const TensorView> inputs) {
  if (!state_->runner) state_->runner.emplace(state_->network, state_->settings);
  return state_->runner->run(inputs);
}

}  // namespace thimble
