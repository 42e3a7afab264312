// Small networks with fixed, scattered weights, on which an engine can be checked without any file.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace thimble::tasks {

// From -1 to 1, and the same for the same seed.
std::vector<float> scattered_values(std::int64_t count, std::uint32_t seed);

// One input. Each output is named for the kind of layer that it tests, and depends only on that and on earlier ones.
graph::Graph probe_layers();

// The same for 8-bit arithmetic.
graph::Graph probe_quantised_layers();

// A YOLOv5 of one class, whose levels are each one layer from a square picture.
inline constexpr int kProbePictureSide = 64;
graph::Graph probe_detector();

}  // namespace thimble::tasks
