// Recognises a tensor of predictions: reads a head's levels off the graph, then checks that the graph computes what
// that head's formulas give.
#pragma once

#include <optional>

#include "inspect/dense_head.h"
#include "inspect/head/tracer.h"
#include "inspect/output_layout.h"

namespace thimble::inspect {

// Fills in all of the head that `tensor` and the nodes before it determine.
std::optional<DenseHead> match_decoded(Tracer& tracer, graph::TensorId tensor);

// The same for predictions whose fields are in any order, or in several outputs.
std::optional<DenseHead> match_decoded(Tracer& tracer, const OutputLayout& layout);

}  // namespace thimble::inspect
