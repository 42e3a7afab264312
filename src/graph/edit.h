// Small tools for the passes that rewrite a graph.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "graph/graph.h"

namespace thimble::graph {

// Unnamed constants.
Tensor scalar_tensor(float value);
Tensor scalar_tensor(std::int64_t value);
Tensor list_tensor(std::span<const float> values);
Tensor list_tensor(std::span<const std::int64_t> values);

void erase_attribute(Node& node, std::string_view key);

// Such as `node "stem/conv" (Conv)`, for messages.
std::string describe_node(const Graph& graph, const Node& node);

// Puts every node after the nodes that make its inputs, and leaves a sorted graph as it is.
// Throws if there is a cycle, or a tensor is made twice or never.
void sort_nodes(Graph& graph);

// Removes the nodes that no output depends on, and lets go of the constants that nothing reads.
void remove_unused(Graph& graph);

// Makes the readers of each Identity read its input. One stays only where a graph output needs a tensor of its own.
void remove_identities(Graph& graph);

// Gives back the memory of the tensors that no node or port mentions. Only this changes tensor ids.
void remove_unused_tensors(Graph& graph);

}  // namespace thimble::graph
