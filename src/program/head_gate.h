// A head's gate: the channels that bound all of a cell's scores. A score is a product of terms that are at most 1, so
// none exceeds the cell's objectness or, where there is none, its best class. An engine that looks at those first can
// leave out most cells, and lose no box.
#pragma once

#include "program/stage.h"

namespace thimble::program {

// `fields` consecutive channels of one branch, for each of the level's anchors.
struct HeadGate {
  std::size_t branch = 0;
  int first_channel = 0;
  int anchor_step = 0;
  int fields = 1;
  bool has_background = false;  // Each is to be taken relative to the channel before the first, as in a softmax.
};

HeadGate gate_of(const Head& head);

// A cell can score above `threshold` only if one of its gate's values is above this.
float least_gate_value(const Head& head, float threshold);

}  // namespace thimble::program
