// Where a picture lands in a network's input, and the way back. Scores depend on single pixels, so each fit rounds
// as the project that trains with it does. letterbox_rows.h produces the pixels.
#pragma once

#include <cstdint>

namespace thimble::vision {

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

enum class Fit {
  centre,    // Keeps proportions, rounds with ties to even, pads both sides: YOLOv5 and Ultralytics.
  top_left,  // Keeps proportions, truncates, pads right and below: YOLOX.
  stretch,   // Fills the input, whatever the proportions.
  crop,      // Keeps proportions, overfills the input and cuts out the centre: most classifiers.
};

// The picture is resized to `resized`, and its corner is put at (`left`, `top`) of a canvas of size `target`.
struct Letterbox {
  Size source;
  Size resized;
  Size target;
  int left = 0;  // Negative when cropped, like `top`.
  int top = 0;
  double scale_x = 1;  // Network pixels per source pixel, as used for mapping back.
  double scale_y = 1;
  std::uint8_t fill = 114;

  // From the network's pixels to the source's, clipped to the picture.
  float source_x(float x) const;
  float source_y(float y) const;

  bool operator==(const Letterbox&) const = default;
};

// The share of the picture's shorter side that ImageNet classifiers see: 224 of 256.
inline constexpr double kDefaultCropFraction = 0.875;

// `crop_fraction` is in (0, 1] and matters only to Fit::crop. Throws if a size is not positive.
Letterbox letterbox(Size source, Size target, Fit fit, double crop_fraction = kDefaultCropFraction);

// For models with dynamic sizes: the smallest input with sides in multiples of `stride` that holds the picture once
// it is scaled to fit `limit`, which is first rounded up to such multiples. Calling letterbox() with that canvas
// instead could scale by a hair less. `fit` is Fit::centre or Fit::top_left.
Letterbox rectangular_letterbox(Size source, Size limit, int stride, Fit fit = Fit::centre);

}  // namespace thimble::vision
