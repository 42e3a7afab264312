// How many axes tensors have, as far as that follows from a graph whose input sizes are still open.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace thimble::graph {

inline constexpr int kUnknownRank = -1;

// One entry for each tensor. The graph is sorted; its operators may be of any opset, and need not be valid.
// Gemm makes a matrix, except in a file of opset 29 or later.
std::vector<int> find_ranks(const Graph& graph, bool gemm_keeps_rank = false);

// True if `op` is one of `names`, which are separated by spaces.
bool is_one_of(std::string_view op, std::string_view names);

}  // namespace thimble::graph
