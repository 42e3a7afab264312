// What may be computed before a budget has been asked.
//
// A few bytes of a model can describe a constant of any size, and a single number that is made from such a constant
// costs as much to read as the constant does. Loading, specialising, recognising a head and lowering all come before
// the ledger, so they read only what is cheap. Any other constant is treated as weights are: it is first read when a
// plan that has room for it is prepared.
#pragma once

#include <cstddef>

#include "base/byte_size.h"
#include "graph/graph.h"

namespace thimble::ops {

// The most that set-up takes for one value or one table.
inline constexpr std::size_t kMostSetUpBytes = kMiB;

// What reading all of it holds, the value included.
inline std::size_t reading_bytes(const graph::Constant& constant) {
  return constant.size_bytes() + constant.read_scratch_bytes();
}

// False for null.
inline bool is_cheap_to_read(const graph::ConstantPtr& constant) {
  return constant && reading_bytes(*constant) <= kMostSetUpBytes;
}

}  // namespace thimble::ops
