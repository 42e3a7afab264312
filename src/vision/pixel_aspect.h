// Pixels that are not square, as in DV, DVDs and the half-width streams of recorders. A network must see the picture
// in its true proportions, while its results stay in stored pixels. So a letterbox is worked out for the picture as it
// is shown, and then made to start from the stored one: there is still one resizing, and one way back.
#pragma once

#include <algorithm>
#include <cmath>

#include "vision/letterbox.h"

namespace thimble::vision {

// `pixel_aspect` is the width of a pixel over its height. One side grows, and neither shrinks.
inline Size shown_size(Size stored, double pixel_aspect) {
  const auto grown = [](int side, double ratio) {
    return static_cast<int>(std::nearbyint(side * std::max(ratio, 1.0)));
  };
  return {grown(stored.width, pixel_aspect), grown(stored.height, 1 / pixel_aspect)};
}

inline Letterbox from_stored(Letterbox of_shown, Size stored) {
  of_shown.scale_x *= static_cast<double>(of_shown.source.width) / stored.width;
  of_shown.scale_y *= static_cast<double>(of_shown.source.height) / stored.height;
  of_shown.source = stored;
  return of_shown;
}

}  // namespace thimble::vision
