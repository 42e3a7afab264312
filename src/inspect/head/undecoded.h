// Recognises a YOLOv5 or YOLOv7 that stops at logits: one output of [batch, 3, height, width, 5 + classes] a level.
#pragma once

#include <optional>

#include "inspect/dense_head.h"
#include "inspect/head/tracer.h"

namespace thimble::inspect {

std::optional<DenseHead> match_undecoded(Tracer& tracer);

}  // namespace thimble::inspect
