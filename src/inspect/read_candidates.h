// Turns the outputs of a run into candidates.
#pragma once

#include <span>

#include "base/function_ref.h"
#include "inspect/output_layout.h"
#include "ops/operator.h"

namespace thimble::inspect {

struct ScoreFilter {
  float threshold = 0.25F;       // A candidate's score is above it.
  bool multi_label = false;      // A candidate for each class above the threshold, instead of the best class only.
  std::span<const int> classes;  // The classes to keep, in any order; all if empty. The best is chosen before this.
};

// Adds the candidates of the batch's first picture. `output` gives a tensor with its real shape. Throws, naming the
// likely cause, for values that no detector gives. Allocates nothing otherwise.
void read_candidates(const OutputLayout& layout, FunctionRef<ops::TensorRef(graph::TensorId)> output,
                     const ScoreFilter& filter, vision::CandidateList& out);

}  // namespace thimble::inspect
