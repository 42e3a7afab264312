// Runs a model on fitted pictures with the ordinary engine, and shows any of its tensors.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tasks/picture_task.h"
#include "tasks/quantize/samples.h"
#include "tasks/quantize/subject.h"

namespace thimble::tasks::quantizer {

// The tensors that one probe shows are all held whole, so a model that has more is run in several passes.
inline constexpr std::size_t kBytesPerPass = std::size_t{128} << 20;

// Cuts items of these sizes into runs that each fit a pass, or are one item. Returns each run's end.
std::vector<std::size_t> pass_ends(std::span<const std::size_t> bytes);

// The subject's graph with these for its outputs. They are all different.
graph::Graph with_outputs(const Subject& subject, std::span<const graph::TensorId> tensors);

class Probe final : public PictureTask {
 public:
  // `network` takes the same input as the subject.
  Probe(const Context& context, const Subject& subject, const model::NetworkPtr& network);
  Probe(const Context& context, const Subject& subject, graph::Graph graph);

  void look_at(const Sample& sample);
  // One of the outputs, until the next picture. Empty unless it is float32.
  std::span<const float> values(std::size_t index) const;

 private:
  Probe(const Context& context, const model::NetworkPtr& network, inspect::PictureModel model);
};

}  // namespace thimble::tasks::quantizer
