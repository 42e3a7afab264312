// Recognises a tensor of predictions: reads a head's levels off the graph, then checks that the graph computes what
// that head's formulas give.
#pragma once

#include <optional>

#include "inspect/dense_head.h"
#include "inspect/head/tracer.h"

namespace thimble::inspect {

// Fills in all of the head that `tensor` and the nodes before it determine.
std::optional<DenseHead> match_decoded(Tracer& tracer, graph::TensorId tensor);

}  // namespace thimble::inspect
