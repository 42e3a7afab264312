// Finds out what each field of a detector's outputs means, by following it back to the layers that predict it.
#pragma once

#include <optional>

#include "inspect/dense_head.h"
#include "inspect/output_layout.h"

namespace thimble::inspect {

struct TracedLayout {
  OutputLayout layout;
  Family family = Family::yolo;
  bool ranks = false;        // A TopK chooses its rows.
  bool reads_inner = false;  // Its rows are just the predictions of `inner`, each with its best class.
};

// `graph` is specialised. `extras` are the last fields of the boxes' output, as far as the model says so. `inner` is a
// head that was recognised on the way to the outputs, or null. Nothing unless every field beside the boxes is
// explained.
std::optional<TracedLayout> trace_layout(const graph::Graph& graph, const vision::ExtraFields& extras,
                                         const DenseHead* inner);

}  // namespace thimble::inspect
