// Seeded random networks for checking the banded engine against the interpreter.
#pragma once

#include <cstdint>

#include "support/test_graph.h"

namespace thimble::testing {

// One float32 input of four axes, and one or more outputs. Values stay near 1, so errors compare across graphs.
TestGraph make_random_graph(std::uint64_t seed);

}  // namespace thimble::testing
