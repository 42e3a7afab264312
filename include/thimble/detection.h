#pragma once

namespace thimble {

/// An object, with its box in pixels of the upright picture.
struct Detection {
  int class_index = 0;
  float score = 0;
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
};

/// A class that a whole picture may belong to.
struct ClassScore {
  int class_index = 0;
  float score = 0;  ///< A probability, whether the network ends in one or in logits.
};

}  // namespace thimble
