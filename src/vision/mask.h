// One object's mask, which is never drawn at the picture's size.
//
// A segmentation model gives a few dozen prototype planes at a quarter of its input's size, and a coefficient of each
// for every box. A pixel belongs to the object if it is inside the box and the weighted sum of the planes, interpolated
// at its centre, is above 0.
//
// The mask is made one line at a time, by rows for drawing and by columns for run lengths. For a line, the sums are
// taken at the prototypes' samples on either side of it. Between two samples of the same sign nothing changes, so
// pixels are looked at one by one only where the outline crosses.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "thimble/shapes.h"
#include "vision/box.h"
#include "vision/letterbox.h"

namespace thimble::vision {

struct Prototypes {
  const float* planes = nullptr;  // One after another, each row by row. They cover the network's input.
  Size size;
};

// Gets pixels [begin, end) of a line. Spans come in order and do not touch.
using TakeSpan = FunctionRef<void(int begin, int end)>;

class MaskMaker {
 public:
  // `box` is in pixels of the source. It borrows the rest, and grows `scratch` to two of the prototypes' longer lines.
  MaskMaker(const Prototypes& prototypes, std::span<const float> coefficients, const Letterbox& letterbox,
            const Box& box, std::vector<float>& scratch);

  bool contains(int x, int y) const;
  void scan_row(int y, TakeSpan take);
  // As in thimble::Mask.
  void list_runs(FunctionRef<void(std::uint32_t)> take);
  // One polygon on the pixels' edges that encloses just the mask. Its parts and holes are joined by lines without
  // width.
  void trace_outline(FunctionRef<void(Point)> take);

 private:
  // How the source's pixels along x or y fall among the prototypes' samples.
  struct Axis {
    Axis(int source, int resized, int padding, int target, int sample_count, std::ptrdiff_t step, float from, float to);

    struct Place {
      int sample;
      int next;
      float share;  // Of the next.
    };
    Place place_of(int pixel) const;
    int first_pixel_from(int sample) const;

    double scale;
    double offset;
    int samples;
    std::ptrdiff_t stride;  // From one sample to the next, in floats.
    int begin;              // The box's pixels.
    int end;
  };

  float sum_at(std::ptrdiff_t offset) const;
  const float* sums_along(const Axis& along, const Axis& across, int sample);
  void scan(const Axis& along, const Axis& across, int line, TakeSpan take);
  bool walk_around(int x, int y, FunctionRef<void(Point)> take) const;

  const Prototypes& prototypes_;
  const std::span<const float> coefficients_;
  const Size source_;
  const Axis x_;
  const Axis y_;
  std::vector<float>& scratch_;
  // Which two lines of sums it holds.
  const Axis* held_along_ = nullptr;
  int held_[2] = {-1, -1};
};

}  // namespace thimble::vision
