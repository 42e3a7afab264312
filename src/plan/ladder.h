// The order in which memory is best spent on weights. At the foot of a ladder each stage runs in its leanest way. A
// rung, or upgrade, turns one stage to a faster way, and rungs are ranked by the time that they save for each byte.
//
// On the resident ladder every weight is in memory, and a rung is a method with larger weights, such as Winograd's. At
// the foot of the streaming ladder every weight is read for each step, and keeping a layer's is a rung too. For YOLO it
// starts with the early layers, whose few weights would be read for hundreds of steps, and ends with the deepest, which
// hold most of the weights and take a few steps.
#pragma once

#include <cstddef>
#include <vector>

#include "plan/prices.h"

namespace thimble::plan {

struct Upgrade {
  int stage = 0;
  Way way;
  std::size_t added_bytes = 0;
  double ns_per_byte = 0;
};

// The best first. Each stage starts from its first method.
std::vector<Upgrade> rank_upgrades(const Prices& prices, bool streams);

}  // namespace thimble::plan
