// The SIMD kernels of one instruction set, as a table of functions that is chosen once for a process.
//
// Kernels know nothing of graphs, bands or threads. They work on pointers and counts, with each pixel's channels side
// by side in memory. All of them accept any alignment, touch nothing outside their arrays and allocate nothing.
// A value never depends on its position in a call: the last pixel of a row is summed in the same order as the first.
// That is why band heights and thread counts change no bit of a result.
//
// Debug builds check the counts and pointers that the comments here ask for. No kernel can see how long an array is,
// so the tests put each array against an inaccessible page. Each family's theory of operation opens its -inl.h file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace thimble::kernels {

// Weights are packed in panels of this many output channels, whatever the vector width.
inline constexpr int kPanel = 16;
// The largest KernelSet::tile_pixels of any set, for callers' arrays. A dot kernel's can be larger.
inline constexpr int kMaxTilePixels = 8;

enum class Function : std::uint8_t {
  copy,
  affine,        // a * x + b
  clamp,         // min(max(x, a), b)
  leaky_relu,    // x < 0 ? a * x : x
  hard_sigmoid,  // clamp(a * x + b, 0, 1)
  hard_swish,
  sigmoid,
  silu,
  exp,
  tanh,
  erf,
  gelu,
  gelu_tanh,
  quantize,  // clamp(round(x / scale), a, b) * scale
  look_up,   // table[clamp(round(x / scale), a, b) - a]
};

// A function of one value, with the parameters that its line above names.
struct Unary {
  Function function = Function::copy;
  float a = 0;
  float b = 0;
  float scale = 1;
  const float* table = nullptr;
};

enum class Binary : std::uint8_t { add, subtract, multiply, divide, minimum, maximum, prelu };

// Pixels of `channels` floats each. Strides are in floats; a stride of 0 repeats one pixel.
struct Block {
  int pixels = 0;
  int channels = 0;
};
struct Source {
  const float* data = nullptr;
  std::ptrdiff_t stride = 0;
  bool one_channel = false;  // Each pixel's first value stands for all of its channels. For binary() only.
};
struct Target {
  float* data = nullptr;
  std::ptrdiff_t stride = 0;
};

// A few output pixels of a convolution. Each one's input is a list of runs of consecutive floats:
//   out[p][c] = bias[c] + sum over r, k of inputs[r * tile_pixels + p][k] * weights[c / 16][start(r) + k][c % 16]
// where start(r) is the sum of the lengths of the runs before r. There is at least one run, and none is empty.
// `pixels` is from 1 to tile_pixels, but all tile_pixels pointers of a run must be readable.
struct Tile {
  const float* const* inputs = nullptr;
  const int* run_lengths = nullptr;
  int runs = 0;
  int pixels = 0;
  float* const* outputs = nullptr;

  // Neighbouring tiles of a row differ only by an offset, so one Tile can stand for several. For each repeat, run r's
  // pointers move by advances[r] floats, and the outputs by output_advance.
  int repeats = 1;
  const std::ptrdiff_t* advances = nullptr;  // May be null if `repeats` is 1.
  std::ptrdiff_t output_advance = 0;
};

// ReLU and its kin, which are cheap enough to apply before sums leave their registers.
struct Clamp {
  float low = 0;
  float high = 0;
};

// The weights of some consecutive output channels, packed as [channel / kPanel][input][channel % kPanel].
struct Panels {
  const float* weights = nullptr;
  std::ptrdiff_t stride = 0;    // Floats from one panel to the next.
  const float* bias = nullptr;  // Null for none. It is read in whole panels, past `channels`.
  int channels = 0;
  int output_offset = 0;  // Added to each output pointer.
  const Clamp* clamp = nullptr;
  bool prefetches = false;  // Whether to fetch the panels that follow these into the cache, for the next call.
};

// Part of one output row of a window that treats channels separately. Columns outside the input are never read.
struct WindowRow {
  const float* const* rows = nullptr;  // The input rows under the window, less those above or below the image.
  int row_count = 0;
  std::ptrdiff_t pixel_stride = 0;  // Of the input, in floats.
  int input_width = 0;
  int kernel_width = 1;
  int stride = 1;
  int dilation = 1;
  int pad_left = 0;
  int output_width = 0;
  int channels = 0;
  const float* weights = nullptr;  // Depthwise only: [row][kernel_width][weight_stride].
  const float* bias = nullptr;     // Depthwise only.
  std::ptrdiff_t weight_stride = 0;
  Target output;
  const Clamp* clamp = nullptr;
};

// Winograd tiles side by side. `pixels` has a pointer to each pixel of the first tile, row by row, and from one tile to
// the next those of row y move by advances[y] floats.
template <class Float>
struct TileRow {
  Float* const* pixels = nullptr;
  const std::ptrdiff_t* advances = nullptr;
  int tiles = 1;
  int channels = 0;
};

// Winograd's F(m x m, 3 x 3). An input tile has n = m + 2 pixels a side, and is transformed to n * n positions.
// Transformed values are at [tile * stride + position * position_stride + channel].
struct Winograd {
  void (*transform_input)(const TileRow<const float>& in, Target transformed, std::ptrdiff_t position_stride);
  // Reads `products` and `bias` in whole panels, past `out.channels`.
  void (*transform_output)(Source products, std::ptrdiff_t position_stride, const float* bias, const Clamp* clamp,
                           const TileRow<float>& out);
};

// Winograd's middle step: one matrix product for each position, for 1 to tile_panels panels and a depth of at least 1:
//   out[tile][position][c] = sum over k of in[tile][position][k] * weights[c / 16][position][k][c % 16]
// Both `in` and `out` must have room for `tiles` rounded up to a multiple of tile_pixels.
struct PositionProducts {
  Source in;  // Its stride is from tile to tile, as is that of `out`.
  Target out;
  std::ptrdiff_t in_position_stride = 0;
  std::ptrdiff_t out_position_stride = 0;
  const float* weights = nullptr;
  int positions = 0;
  int depth = 0;
  int tiles = 0;
  int panels = 0;
};

// A position between two pixels of a row, or between two rows: first + (second - first) * fraction.
struct Between {
  int first = 0;
  int second = 0;
  float fraction = 0;
};

struct DotKernel;
struct NarrowKernels;

struct KernelSet {
  const char* name;  // As THIMBLE_TARGET spells it.
  int tile_pixels;   // The matrix kernel keeps the sums of this many pixels in registers,
  int tile_panels;   // for this many panels of output channels.
  int lanes;         // Floats in a vector.

  // `panels.channels` is from 1 to tile_panels * kPanel.
  void (*convolve)(const Tile* tiles, int count, const Panels& panels);
  void (*multiply_positions)(const PositionProducts& products);
  Winograd winograd2;
  Winograd winograd4;
  Winograd winograd2_strided;  // For a stride of 2. Its input tile has 5 pixels a side.

  void (*depthwise)(const WindowRow& row);
  void (*window_max)(const WindowRow& row);
  void (*window_sum)(const WindowRow& row);

  // The target may be one of the sources.
  void (*unary)(const Unary& unary, Block block, Source in, Target out);
  void (*binary)(Binary binary, Block block, Source left, Source right, Target out);
  // Bilinear sampling between two rows of the same stride, at a position for each output pixel.
  void (*interpolate)(Block block, Source upper, const float* lower, float fraction, const Between* columns,
                      Target out);

  // Widens [*least, *most] to hold every value.
  void (*widen_range)(Block block, Source in, float* least, float* most);
  // out[pixel] = the mean channel index under the softmax of the pixel's channels, of which there is at least one.
  // The pixels of `in` have no gaps between them, and `in` may be `out`.
  void (*softmax_mean)(Block block, const float* in, float* out);
  // Over each pixel's channels, of which there is at least one. Pixels have no gaps between them, and `in` may be
  // `out`.
  void (*softmax)(Block block, const float* in, float* out);
  // out[pixel] = the largest of the pixel's channels, of which there is at least one.
  void (*largest)(Block block, Source in, float* out);

  // out[channel * out.stride + pixel] = in[pixel * in.stride + channel]. The two do not overlap.
  void (*transpose)(Block block, Source in, Target out);
  // out[pixel][c] = in[pixel][sources[c]], where each source is below `in_channels`. The two do not overlap.
  void (*pick_channels)(Block block, Source in, int in_channels, const int* sources, Target out);
  // out[i] = in[i] * scale[i % 3] + offset[i % 3], after swapping each pixel's first and third sample if asked.
  void (*widen_rgb)(const std::uint8_t* in, int pixels, bool swap, const float* scale, const float* offset, float* out);

  // kernels/narrow.h describes these.
  const NarrowKernels* narrow;
  const DotKernel* byte_dot;
  const DotKernel* half_dot;  // Null if the CPU has no 16-bit arithmetic.
};

// The sets that this CPU can run, best first.
std::vector<const KernelSet*> supported_sets();

// The best set, or the one that the environment variable THIMBLE_TARGET names. Throws if that one cannot run here.
const KernelSet& default_set();

}  // namespace thimble::kernels
