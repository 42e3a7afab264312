// Gives blocks their offsets in an arena, in the order in which a run needs and frees them. It is an allocator that
// runs while planning: each block goes to the smallest gap that holds it, or else on top, and a freed block merges with
// the gaps beside it.
//
//   allocate A 300, B 10, C 100, D 10      |AAAAAAAAAAAA|B|CCCC|D|      extent 420
//   release A and C                        |            |B|    |D|
//   allocate E 80                          |            |B|EEE |D|      the gap of 300 stays whole
//
// Rows are placed one by one, and kernels find them through a table. A ring of rows for each tensor would reserve its
// greatest height for the whole run, and takes several times the memory.
#pragma once

#include <cstddef>
#include <vector>

namespace thimble::plan {

class Placement {
 public:
  std::size_t allocate(std::size_t bytes);
  void release(std::size_t offset, std::size_t bytes);

  // The most that was ever in use, gaps included.
  std::size_t extent() const { return extent_; }

 private:
  struct Gap {
    std::size_t offset;
    std::size_t bytes;
  };

  std::vector<Gap> gaps_;  // By offset. No two touch, and none touches `top_`.
  std::size_t top_ = 0;
  std::size_t extent_ = 0;
};

}  // namespace thimble::plan
