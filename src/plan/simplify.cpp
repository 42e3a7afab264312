#include "plan/simplify.h"

#include "plan/fold.h"

namespace thimble::plan {

void simplify(graph::Graph& graph) { fold_constants(graph); }

}  // namespace thimble::plan
