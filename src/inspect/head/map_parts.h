// Sees through the outputs of a graph that stops before decoding, to the maps of logits behind them.
//
// Exporters flatten, transpose and join such maps in every way, and apply a sigmoid or leave it out. None of that
// matters to a head that reads the maps themselves. What does is which channels belong together, and that shows in how
// an output keeps them. For example, RetinaFace's 1 x 16800 x 4 is three parts: on each of three levels, four channels
// for each of two anchors.
#pragma once

#include <optional>
#include <vector>

#include "inspect/dense_head.h"
#include "inspect/head/elements.h"

namespace thimble::inspect {

enum class Activation { none, sigmoid, softmax };

// Consecutive fields of an output that come from one map, and that the graph treats alike.
struct MapPart {
  LogitRange range;
  int count = 0;
  int per_cell = 1;
  Activation activation = Activation::none;
  std::size_t output = 0;
  int first_field = 0;
  int output_fields = 0;  // All that the output has for a prediction.
};

// Nothing unless the output only rearranges maps, with at most one activation on the way.
std::optional<std::vector<MapPart>> find_map_parts(ElementFinder& finder, std::size_t output);

// The parts whose maps have one size.
struct LevelParts {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::vector<MapPart> parts;  // In the order of the outputs and their fields.
};

// The finest first.
std::vector<LevelParts> by_level(const graph::Graph& graph, const std::vector<MapPart>& parts);

// The power of two by which the input is larger than the level, whose sides may be rounded either way. 0 if none is.
int stride_of(const graph::Graph& graph, const LevelParts& level);

}  // namespace thimble::inspect
