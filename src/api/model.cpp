#include "thimble/model.h"

#include "api/conversions.h"
#include "api/states.h"

namespace thimble {

Model::Model(std::unique_ptr<State> state) : state_(std::move(state)) {}

Model::Model(const std::string& path, const Resources& resources) : Model(path, resources, Precision::full) {}

Model::Model(const std::string& path, const Resources& resources, Precision precision)
    : Model(path, resources, precision, Device::cpu) {}

Model::Model(const std::string& path, const Resources& resources, Precision precision, Device device)
    : state_(std::make_unique<State>(model::load_network(path), api::settings_of(resources, precision, device))) {}

Model Model::from_memory(std::span<const std::byte> content, const Resources& resources) {
  return from_memory(content, resources, Precision::full);
}

Model Model::from_memory(std::span<const std::byte> content, const Resources& resources, Precision precision) {
  return from_memory(content, resources, precision, Device::cpu);
}

Model Model::from_memory(std::span<const std::byte> content, const Resources& resources, Precision precision,
                         Device device) {
  return Model(std::make_unique<State>(model::load_network(content, "the model"),
                                       api::settings_of(resources, precision, device)));
}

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
  if (!state_->task) state_->task.emplace(tasks::open_context(state_->settings), state_->network);
  return state_->task->run(inputs);
}

}  // namespace thimble
