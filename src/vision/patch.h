// A part of a picture, kept while the picture's rows go by, so that it can be sampled in any direction afterwards.
//
// A small part is kept as it is. A large one is reduced by a whole factor on each axis, by averaging, so its memory has
// a bound that no picture changes, and sampling it does not alias.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/row_source.h"
#include "thimble/shapes.h"
#include "vision/crops.h"

namespace thimble::vision {

class Patch {
 public:
  // Besides its pixels, which the caller holds.
  static std::size_t memory_bytes(Size largest);

  explicit Patch(Size largest);

  // Says which pixels cut_patches() is to keep: all that sampling within `box` reads. Returns their bytes.
  std::size_t aim(const Box& box, Size picture);
  void keep_in(std::span<std::uint8_t> pixels);

  // Interpolated at a position in the picture, whose first pixel has its centre at (0.5, 0.5). Black outside it.
  std::array<float, 3> colour_at(Point position) const;

 private:
  friend void cut_patches(RowSource& picture, std::span<Patch> patches);

  void take_row(const std::uint8_t* row, int y);

  Size largest_;
  Size picture_;
  Region region_;
  Size factor_;
  Size size_;
  std::span<std::uint8_t> rgb_;
  std::vector<std::uint32_t> sums_;  // Of the row that is being made.
};

// Asks for no row that it does not need.
void cut_patches(RowSource& picture, std::span<Patch> patches);

}  // namespace thimble::vision
