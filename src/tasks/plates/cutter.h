// Makes the reader's input for each plate of a picture.
//
// The picture goes by once, and the plates' surroundings are kept in a buffer of fixed size. Each is then straightened
// from there. More plates than the buffer holds take more passes over the picture, not more memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "vision/straighten.h"

namespace thimble::tasks {

struct PlateOutline {
  vision::Box box;
  std::optional<vision::Quad> corners;  // Without them, they are estimated from the picture.
};

// What a reader wants.
struct CropStyle {
  vision::Size size;
  vision::Margin margin;
  bool stretches_levels = false;
  bool moves_corners = false;  // It may ask for another crop, so more of the surroundings are kept.
};

class PlateCutter {
 public:
  static constexpr std::size_t kMostPlates = 8;

  // It allocates all that it will need, which becomes resident only in use.
  explicit PlateCutter(const CropStyle& style);

  std::size_t memory_bytes() const;

  void begin_pass();
  // False if this pass has no room for it. It always has for the first.
  bool add(const PlateOutline& plate, vision::Size picture);
  void cut(RowSource& picture);
  // These take the plates in the order that they were added.
  vision::Quad corners(std::size_t index);
  // Valid until the next call of either.
  PixelView crop(std::size_t index, const vision::Quad& corners);

 private:
  const CropStyle style_;
  const vision::Size largest_patch_;
  std::vector<PlateOutline> plates_;
  std::vector<vision::Patch> patches_;
  std::vector<std::uint8_t> pixels_;  // Of the patches. It never outgrows its first capacity.
  vision::StraightCrop crop_;
};

}  // namespace thimble::tasks
