#include "inspect/resized_detector.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "graph/edit.h"
#include "inspect/metadata.h"
#include "passes/fold.h"

namespace thimble::inspect {
namespace {

using graph::kNone;
using graph::TensorId;

graph::Graph cut_at_logits(graph::Graph graph, const DenseHead& head) {
  graph.outputs.clear();
  const auto keep = [&](TensorId id) {
    if (id != kNone && std::ranges::count(graph.outputs, id, &graph::Port::tensor) == 0)
      graph.outputs.push_back({graph.tensor(id).name, id});
  };
  for (const HeadLevel& level : head.levels) {
    for (const TensorId id : level.maps()) keep(id);
  }
  keep(head.extras.prototypes);
  graph::remove_unused(graph);
  return graph;
}

// Exporters and simplifiers write the size that a Resize gave, or part of it, in place of its scales.
void free_sizes(graph::Graph& graph, const graph::Graph& specialised) {
  constexpr std::size_t kScales = 2;
  constexpr std::size_t kSizes = 3;
  for (graph::Node& node : graph.nodes) {
    if (node.op == "Reshape" && graph.tensor(node.input(1)).constant)
      fail("{} holds the size of its features", graph::describe_node(graph, node));
    if (node.op != "Resize" || node.input(kSizes) == kNone) continue;
    const graph::Shape& from = specialised.tensor(node.input(0)).shape;
    const graph::Shape& to = specialised.tensor(node.outputs[0]).shape;
    std::vector<float> scales;
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (from[axis] == 0 || to[axis] % from[axis] != 0 || node.find("axes") != nullptr)
        fail("{} holds the size of its features", graph::describe_node(graph, node));
      const std::int64_t scale = to[axis] / from[axis];
      scales.push_back(static_cast<float>(scale));
    }
    node.inputs.resize(kSizes);
    node.inputs[kScales] = graph.add(graph::list_tensor(scales));
  }
  graph::remove_unused(graph);
}

void resize(const graph::Graph& graph, vision::Size size, DetectorModel& own) {
  if (!own.head.is_banded()) fail("its output is read as the graph writes it");
  DenseHead& head = own.head.dense.value();
  const auto stride = static_cast<int>(std::ranges::max(head.levels, {}, &HeadLevel::stride_x).stride_x);
  if (std::min(size.width, size.height) < 1 || std::max(size.width, size.height) > kMostInputSide)
    fail("its sides must be from 1 to {}", kMostInputSide);
  if (graph.inputs.size() > 1) fail("it has several inputs");
  size = rounded_to_stride(size, stride, own.warnings);
  graph::Graph cut = cut_at_logits(graph, head);
  free_sizes(cut, own.specialised);
  const graph::Shape shape = own.input.shape_for(size);
  cut.tensor(cut.inputs[0].tensor).shape = shape;
  graph::Graph specialised = passes::specialise(cut, {&shape, 1});
  for (const graph::Port& port : cut.outputs) {
    const graph::Shape& was = own.specialised.tensor(port.tensor).shape;
    const graph::Shape& is = specialised.tensor(port.tensor).shape;
    if (is[2] * own.input.size.height != was[2] * size.height || is[3] * own.input.size.width != was[3] * size.width)
      fail("its features do not grow with it");
  }
  own.specialised = std::move(specialised);
  own.input.size = size;
  head.output = HeadOutput::none;
  head.decoded = kNone;
}

}  // namespace

void resize_detector(const graph::Graph& graph, vision::Size size, DetectorModel& own) {
  try {
    resize(graph, size, own);
  } catch (const Error& error) {
    fail("the model's input is fixed at {}, and its size cannot be made {}x{}: {}",
         own.input.declared_shape.to_string(), size.height, size.width, error.what());
  }
}

}  // namespace thimble::inspect
