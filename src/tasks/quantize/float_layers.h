// Finds the layers that hurt.
//
// Agreement moves in jumps, as boxes cross thresholds, so it cannot rank layers. A layer's *harm* does that: the error
// in the results of the network's last layers when this layer alone is integer. Small errors add up, so the harms of
// all the layers are about that of the whole. Layers then go back to float in the order of their harm for their cost,
// a share of the remaining harm at a time, until the judge is satisfied.
#pragma once

#include <cstddef>
#include <vector>

#include "tasks/quantize/judge.h"
#include "tasks/quantize/rewrite.h"

namespace thimble::tasks::quantizer {

// The numbers of the layers to leave in float, in that order. It is all of them if nothing less will do.
std::vector<std::size_t> choose_float_layers(const Workshop& shop, const Recipe& recipe, const Judge& judge,
                                             double min_agreement);

}  // namespace thimble::tasks::quantizer
