// Builds an image pipeline as a graph, which image_pipeline.h then runs in bands of rows.
// Everything in thimble::experimental may change from one release to the next.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "thimble/error.h"
#include "thimble/export.h"

namespace thimble::experimental {

struct Size {
  int width = 0;
  int height = 0;
};

enum class Colour {
  grey,  ///< One channel: 0.299 R + 0.587 G + 0.114 B, rounded to a whole level.
  rgb,
};

/// What a filter sees beyond the edge of `abcd`.
enum class Border {
  reflect,  ///< `cb|abcd|cb`, which OpenCV calls BORDER_REFLECT_101.
  edge,     ///< `aa|abcd|dd`
  zero,     ///< `00|abcd|00`
};

enum class Interpolation { linear, nearest };

/// A float32 image that a graph will compute. It holds no pixels, and is cheap to copy. Each function below adds a
/// step to the graph of its arguments, or throws Error if they do not suit it. A graph is for one thread at a time.
class THIMBLE_API Image {
 public:
  struct Graph;

  int width() const;
  int height() const;
  int channels() const;

 private:
  Image(std::shared_ptr<Graph> graph, int tensor) : graph_(std::move(graph)), tensor_(tensor) {}

  std::shared_ptr<Graph> graph_;
  int tensor_;
};

/// Starts a new graph, and returns its input. Samples are from 0 to 255.
THIMBLE_API Image input_image(Size size, Colour colour);

/// Two images have the same extents, except that either may have 1 where the other has more.
THIMBLE_API Image operator+(const Image& a, const Image& b);
THIMBLE_API Image operator-(const Image& a, const Image& b);
THIMBLE_API Image operator*(const Image& a, const Image& b);
THIMBLE_API Image operator/(const Image& a, const Image& b);
THIMBLE_API Image minimum(const Image& a, const Image& b);
THIMBLE_API Image maximum(const Image& a, const Image& b);

THIMBLE_API Image operator+(const Image& image, float value);
THIMBLE_API Image operator-(const Image& image, float value);
THIMBLE_API Image operator-(float value, const Image& image);
THIMBLE_API Image operator*(const Image& image, float value);
THIMBLE_API Image operator/(const Image& image, float value);
inline Image operator+(float value, const Image& image) { return image + value; }
inline Image operator*(float value, const Image& image) { return image * value; }
THIMBLE_API Image clamp(const Image& image, float least, float most);

/// A function of each sample, by its ONNX name: "Abs", "Sqrt", "Log", "Exp", "Floor", "Sigmoid" and so on.
THIMBLE_API Image map(std::string_view function, const Image& image);

/// Correlates each channel with one kernel, given row by row, whose centre is at (width / 2, height / 2).
THIMBLE_API Image filter(const Image& image, Size kernel, std::span<const float> weights,
                         Border border = Border::reflect);
/// `side` is odd.
THIMBLE_API Image gaussian_blur(const Image& image, int side, float sigma, Border border = Border::reflect);
/// The greatest or least sample in a window whose sides are odd.
THIMBLE_API Image dilate(const Image& image, Size window);
THIMBLE_API Image erode(const Image& image, Size window);

/// A network's layer. With the default kernel it mixes channels, as a colour conversion does.
struct Convolution {
  int outputs = 1;
  Size kernel{1, 1};
  std::vector<float> weights;  ///< [output][input][y][x]
  std::vector<float> bias;     ///< Empty, or one for each output.
  int stride = 1;
  Border border = Border::zero;
};
THIMBLE_API Image convolve(const Image& image, const Convolution& convolution);

/// Samples where OpenCV's INTER_LINEAR and INTER_NEAREST do. Neither blurs before it shrinks.
THIMBLE_API Image resize(const Image& image, Size size, Interpolation interpolation = Interpolation::linear);
THIMBLE_API Image crop(const Image& image, int left, int top, Size size);

THIMBLE_API Image channel(const Image& image, int index);
/// The channels of images of one size, in order.
THIMBLE_API Image merge(const std::vector<Image>& images);

}  // namespace thimble::experimental
