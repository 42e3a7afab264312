// Seeded random networks in the QDQ form, on which float32 and integer arithmetic are both exact.
//
// Every scale is a power of two, and every constant a short binary fraction. No sum or product is then rounded, so the
// engine must give the interpreter's very bits, at the many ties too.
#pragma once

#include <cstdint>

#include "support/test_graph.h"

namespace thimble::testing {

// One float32 input of four axes, and one or more outputs.
TestGraph make_random_quantised_graph(std::uint64_t seed);

}  // namespace thimble::testing
