// A detector that was exported for one input size, at another. Its convolutions suit any size, and what does not is its
// decoding, whose grids are constants. A head that is recognised has no need of those: the graph is cut at its logits.
#pragma once

#include "inspect/detector.h"

namespace thimble::inspect {

// `own` is what `graph` is at its own size, and is made that of `size`. Throws, saying why, if that cannot be done.
void resize_detector(const graph::Graph& graph, vision::Size size, DetectorModel& own);

}  // namespace thimble::inspect
