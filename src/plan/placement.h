// Gives blocks their offsets in an arena, in the order in which a run needs and frees them. Each goes to the smallest
// gap that holds it. Rows are placed one by one: rings of rows would take several times the memory.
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
