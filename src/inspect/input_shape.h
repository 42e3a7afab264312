// A shape for an input whose tensor nobody gives, as in a benchmark.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "vision/letterbox.h"

namespace thimble::inspect {

// Gives the dynamic axes their sizes: a batch of one, and for a picture three channels of `size`, or else of 640 x 640.
// Throws if any other axis is dynamic, or if the input is fixed at another size.
graph::Shape usual_input_shape(const graph::Graph& graph, const graph::Port& port, std::optional<vision::Size> size);

}  // namespace thimble::inspect
