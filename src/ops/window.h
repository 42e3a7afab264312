// The sliding window of Conv and the pools, with defaults and `auto_pad` resolved.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace thimble::ops {

struct WindowAxis {
  int input = 1;
  int output = 1;  // With `ceil_mode`, the last window can reach beyond `pad_end`.
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int pad_begin = 0;
  int pad_end = 0;
};

// One entry for each spatial axis of a Conv, MaxPool or AveragePool node whose inputs have shapes.
std::vector<WindowAxis> window_of(const graph::Graph& graph, const graph::Node& node);

}  // namespace thimble::ops
