// Brings a map of floats, such as a network's scores for each pixel, to another size as its rows arrive. It
// interpolates between the pixels' centres, and holds two rows of the map and one of the result.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "vision/letterbox.h"

namespace thimble::vision {

// Gets the rows of a map from the top, with channels innermost.
using TakeRow = FunctionRef<void(std::span<const float> row)>;

class MapResampler {
 public:
  static std::size_t memory_bytes(int map_width, int width, int channels);

  // The map covers the canvas of `letterbox`, and the result just the picture in it.
  MapResampler(Size map, int channels, const Letterbox& letterbox, Size result);

  // Takes the map's rows in order, and passes on those of the result that they complete.
  void add(std::span<const float> row, TakeRow take);

 private:
  struct Place {
    int first;
    int second;
    float share;  // Of the second.
  };
  struct Axis {
    Axis(int map_side, int canvas_side, int padding, int covered, int result_side);
    Place place_of(int pixel) const;

    double scale;
    double offset;
    double least;  // Positions are held to the part that the picture covers.
    double most;
  };

  const int channels_;
  const Size size_;
  const Axis x_;
  const Axis y_;
  int rows_in_ = 0;
  int rows_out_ = 0;
  std::vector<float> previous_;
  std::vector<float> between_;
  std::vector<float> result_;
};

}  // namespace thimble::vision
