// Anchors for a head whose graph holds none.
#pragma once

#include <span>

#include "inspect/dense_head.h"

namespace thimble::inspect {

// Gives each level its `per_cell` of `sizes`, which are widths and heights in pixels, finest level first. Throws if
// they are more or fewer.
void require_anchors(std::span<const float> sizes, DenseHead& head);

// Gives it those of the metadata, or else those that its family publishes. False if it has no such family.
bool find_anchors(const graph::Graph& graph, DenseHead& head);

}  // namespace thimble::inspect
