// Recognises a head whose graph stops at logits. Its formulas are not in the graph, so its family must tell them.
#pragma once

#include <optional>

#include "inspect/dense_head.h"
#include "inspect/head/elements.h"

namespace thimble::inspect {

std::optional<DenseHead> match_undecoded(ElementFinder& finder);

}  // namespace thimble::inspect
