#pragma once

#include <cstdint>
#include <vector>

namespace thimble {

/// In pixels of the upright picture.
struct Point {
  float x = 0;
  float y = 0;
};

struct KeyPoint {
  float x = 0;
  float y = 0;
  float score = 1;  ///< How sure the model is that the point is in view. 1 if it does not say.
};

/// The pixels of one object, as COCO's uncompressed run lengths: column by column, first outside and then inside.
struct Mask {
  int width = 0;
  int height = 0;
  std::vector<std::uint32_t> counts = {};
};

}  // namespace thimble
