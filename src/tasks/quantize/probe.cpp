#include "tasks/quantize/probe.h"

#include <utility>

#include "program/lower.h"

namespace thimble::tasks::quantizer {
namespace {

inspect::PictureModel for_fitted_pictures(const Subject& subject) {
  inspect::PictureModel model{.input = subject.picture.input, .preprocessing = subject.picture.preprocessing};
  model.preprocessing.fit = vision::Fit::stretch;
  return model;
}

}  // namespace

std::vector<std::size_t> pass_ends(std::span<const std::size_t> bytes) {
  std::vector<std::size_t> ends;
  std::size_t held = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (ends.empty() || held + bytes[i] > kBytesPerPass) {
      ends.emplace_back();
      held = 0;
    }
    held += bytes[i];
    ends.back() = i + 1;
  }
  return ends;
}

graph::Graph with_outputs(const Subject& subject, std::span<const graph::TensorId> tensors) {
  graph::Graph graph = subject.graph();
  graph.outputs.clear();
  for (const graph::TensorId id : tensors) graph.outputs.push_back({graph.tensor(id).name, id});
  return graph;
}

Probe::Probe(const Context& context, const Subject& subject, const model::NetworkPtr& network)
    : Probe(context, network, for_fitted_pictures(subject)) {}

Probe::Probe(const Context& context, const Subject& subject, graph::Graph graph)
    : Probe(context, subject, model::make_network(subject.network->name, std::move(graph))) {}

Probe::Probe(const Context& context, const model::NetworkPtr& network, inspect::PictureModel model)
    : PictureTask(context, network, model) {
  // No head is looked for, since these outputs need not be the model's.
  adopt(input_size(),
        program::lower(model.input.specialise(network->graph, input_size()), nullptr, {.picture = normalisation()}));
}

void Probe::look_at(const Sample& sample) {
  const PictureSource source(sample.view());
  prepare(source);
  run(source);
}

std::span<const float> Probe::values(std::size_t index) const {
  const ops::TensorRef tensor = session().executable().output(index);
  if (tensor.type != DataType::float32) return {};
  return {output(index), static_cast<std::size_t>(tensor.shape.element_count())};
}

}  // namespace thimble::tasks::quantizer
