// The kernels for rows and weights that are narrower than float32. kernel_set.h's promises hold for these too.
//
// A narrow layer is two calls. A dot kernel multiplies tiles of narrow pixels by narrow weights, and leaves 32-bit sums
// in a small block that stays in the first-level cache. finish() then takes each sum through the scale, the bias, the
// activation, a residual and the rounding without leaving registers, and stores the narrow result:
//
//   rows of bytes --multiply--> int32 sums --finish--> rows of bytes
//
// So a dot kernel is compiled once and not for each kind of epilogue, and depthwise layers and pools share finish().
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "kernels/kernel_set.h"

namespace thimble::kernels {

enum class Storage : std::uint8_t { uint8, bfloat16, float16 };

// The 16-bit form that rows have on this architecture. Weights can have either.
#if defined(__aarch64__)
inline constexpr Storage kHalfStorage = Storage::float16;
#else
inline constexpr Storage kHalfStorage = Storage::bfloat16;
#endif

// A dot kernel takes one word of each pixel in a step: four bytes, or two 16-bit floats. A narrow pixel is therefore
// padded to whole words, as are the weights of each tap, with zeros.
inline constexpr int kWordBytes = 4;
inline constexpr int kStepBytes = kPanel * kWordBytes;

// A panel holds the weights of kPanel outputs:
//
//   int8       [step][output][4 inputs], then its PanelNumbers, then a byte of Hazard bits for each step
//              and one for the panel
//   bfloat16   [step][output][2 inputs]
//   float16    [step][2 inputs][output]
struct PanelNumbers {
  // A stored weight w stands for (w - zero_point) * scale.
  float scales[kPanel];
  std::int32_t zero_points[kPanel];
  std::int32_t sums[kPanel];  // Of the stored weights. They take the input's zero point out of the products.
};

// Without a dot-product instruction, products are first added in 16 bits, which is quick but can overflow. These bits
// name the steps at which it could for some input, and there a kernel takes a longer way. So every kernel is exact.
enum Hazard : std::uint8_t {
  kPairOverflows = 1,     // Two neighbouring weights of an output, times unsigned bytes.
  kTwoStepsOverflow = 2,  // Those two and the two in their place in the next step.
  kHasLowestWeight = 4,   // -128, which times a signed byte leaves no room for a second product.
};

// The byte after the steps' has kPairOverflows if any step has, and kTwoStepsOverflow if more than an eighth have.
// With it, at least this many follow them, so that they can be read a vector at a time.
inline constexpr int kHazardSlackBytes = 32;

struct DotPanels {
  const std::byte* weights = nullptr;
  std::ptrdiff_t stride_bytes = 0;  // From one panel to the next.
  int steps = 0;                    // The lengths of any tile's runs add up to this.
  int count = 0;                    // From 1 to tile_panels.
  int input_zero_point = 0;         // Of bytes.
};

struct DotKernel {
  int tile_pixels;
  int tile_panels;
  double instructions_per_step;  // For one pixel and one panel. For the cost model.
  // sums[pixel][c] = the sum of (input - input_zero_point) * stored weight, as an int32, or for 16-bit rows as a float.
  // The tiles' runs count words, and their `outputs` are not used: each repeat of each tile writes the next tile_pixels
  // pixels of `sums`, or fewer, in whole panels. Only the last tile may be short.
  void (*multiply)(const Tile* tiles, int count, const DotPanels& panels, Target sums);
};

// Pixels of narrow values, of bytes or of kHalfStorage. A byte q stands for (q - zero_point) * scale.
template <class Byte>
struct NarrowPixels {
  Byte* data = nullptr;
  std::ptrdiff_t stride_bytes = 0;
  bool is_bytes = true;
  float scale = 1;
  int zero_point = 0;
};
using NarrowSource = NarrowPixels<const std::byte>;
using NarrowTarget = NarrowPixels<std::byte>;

// What becomes of a byte after rounding.
struct Levels {
  std::uint8_t lowest = 0;
  std::uint8_t highest = 255;
  const std::uint8_t* table = nullptr;  // If set, it has 256 entries, and the byte's entry is stored in its place.
};

enum class Activation : std::uint8_t {
  linear,  // clamp(max(x, slope * x)), which covers ReLU and its kin.
  silu,    // To a relative error of 5e-4, which is no more than rounding to 16 bits makes.
  hard_swish,
};

// From a sum to a real value: x = sum * scales[c] + bias[c]. Both arrays are read in whole panels.
struct Scaling {
  bool takes_integers = false;
  const float* scales = nullptr;  // Null for 1.
  const float* bias = nullptr;    // Null for 0.
};

// out = activation(x) * factors[c] + residual
struct Finish {
  Scaling scaling;
  Activation activation = Activation::linear;
  float slope = 1;  // From 0 to 1.
  Clamp clamp{std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()};
  const float* factors = nullptr;  // Null for 1. It is read in whole panels.
  NarrowSource residual;           // Without data for none. It is of the output's kind.
  Levels levels;
};

struct NarrowKernels {
  // `out` overlaps nothing that is read.
  void (*finish)(const Finish& finish, Block block, Source sums, const NarrowTarget& out);
  // Only rounds. It divides by the scale, as ONNX does, where finish() multiplies, and so can differ from it at ties.
  void (*narrow)(Block block, Source in, const NarrowTarget& out, const Levels& levels);
  void (*widen)(Block block, const NarrowSource& in, Target out);
  // `out` may be `sums`.
  void (*scale_sums)(const Scaling& scaling, Block block, Source sums, Target out);
  // sums[pixel][c] -= zero_points[c] * totals[pixel][0], for one panel of integers. `totals` has the stride of `sums`.
  void (*subtract_zero_points)(int pixels, const std::int32_t* zero_points, const float* totals, Target sums);
  // One panel as the real values that it stands for, laid out as the float32 matrix kernel reads them.
  void (*widen_panel)(Storage storage, const std::byte* panel, int taps, int inputs, float* out);
  // Such a panel of 3 x 3 filters as Winograd's G g G' for F(4x4, 3x3), which is four times as large.
  void (*transform_panel)(const float* panel, int inputs, float* out);
  // Each pixel's three values, and a zero after them.
  void (*pad_triples)(const float* in, int pixels, float* out);
  void (*pad_rgb)(const std::uint8_t* in, int pixels, bool swap, std::uint8_t* out);
};

}  // namespace thimble::kernels
