// Finds the fields that a user's description names. Both throw, naming the key, where it does not suit the model.
#pragma once

#include <span>

#include "inspect/head_choice.h"

namespace thimble::inspect {

// For a graph that decodes its boxes.
OutputLayout described_layout(const graph::Graph& graph, const HeadDescription& description);

// For one that stops at logits.
DenseHead described_head(const graph::Graph& graph, const HeadDescription& description, std::span<const float> anchors);

}  // namespace thimble::inspect
