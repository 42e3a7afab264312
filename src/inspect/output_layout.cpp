#include "inspect/output_layout.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"

namespace thimble::inspect {

Fields Fields::along(const graph::Graph& graph, graph::TensorId tensor, int axis) {
  const graph::Shape& shape = graph.tensor(tensor).shape;
  THIMBLE_CHECK(axis >= 0 && axis < shape.rank());
  const int width = checked_cast<int>(shape[axis]);
  std::int64_t inner = 1;
  for (int later = axis + 1; later < shape.rank(); ++later) inner *= std::max<std::int64_t>(shape[later], 1);
  return {tensor, width, inner, 0, width};
}

std::string list_of_outputs(const graph::Graph& graph) {
  std::string text;
  for (const graph::Port& port : graph.outputs) {
    text += format("{}\"{}\" {}", text.empty() ? "" : ", ", port.name, graph.tensor(port.tensor).shape.to_string());
  }
  return text;
}

}  // namespace thimble::inspect
