#include "cuda/plan/dense.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace thimble::cuda {
namespace {

// For each multiprocessor: two for each of its four schedulers, and a few less before a split is worth its barrier.
constexpr std::int64_t kWarpsForLargerTile = 8;
constexpr std::int64_t kWarpsWithoutSplit = 6;
// Fewer steps for a warp leave nothing to overlap its loads with.
constexpr int kLeastStepsEach = 2;

bool is_paired(const DenseInput& input) {
  return input.parts.size() == 1 && input.parts[0].is_half && input.parts[0].pixel_bytes == kPairedPixelBytes;
}

int floor_half(int value) { return value >> 1; }

// One run for each two pixels under a row of the window.
void list_pairs(Part part, Slide y, Slide x, DenseRuns& list) {
  constexpr int kPixelHalves = kOctet / 2;
  part.pixel_bytes = kVectorBytes;
  for (int ky = 0; ky < y.taps; ++ky) {
    for (int kx = 0; kx < x.taps; ++kx) {
      const int dx = x.source(0, kx);
      if (kx == 0 || floor_half(dx) != floor_half(x.source(0, kx - 1))) {
        list.runs.emplace_back(part, static_cast<int>(part.offset_bytes), y.source(0, ky), floor_half(dx), kOctet,
                               true);
        list.terms.resize(list.terms.size() + kOctet, -1);
      }
      int* pixel = &list.terms[list.terms.size() - kOctet + (dx & 1) * kPixelHalves];
      for (int channel = 0; channel < part.channels; ++channel) pixel[channel] = (channel * y.taps + ky) * x.taps + kx;
    }
  }
}

// Halves are always read as aligned vectors. Where one holds another tensor's channels too, those get weights of 0.
void list_part(const Part& part, int dy, int dx, int tap, int taps, DenseRuns& list) {
  const int per_run = kVectorBytes / part.value_bytes();
  const int lead = part.is_half ? static_cast<int>(part.offset_bytes % kVectorBytes) / 2 : 0;
  for (int first = -lead; first < part.channels; first += per_run) {
    const int count = std::min(per_run, part.channels - first);
    list.runs.emplace_back(part, static_cast<int>(part.offset_bytes) + first * part.value_bytes(), dy, dx, count,
                           part.is_half || (part.is_aligned && count == per_run));
    for (int channel = first; channel < first + per_run; ++channel)
      list.terms.push_back(channel >= 0 && channel < part.channels ? (part.first_channel + channel) * taps + tap : -1);
  }
}

template <class Kind>
const Kind* first_of(std::span<const program::Elementwise> steps) {
  return steps.empty() ? nullptr : std::get_if<Kind>(&steps.front());
}

bool take_activation(const kernels::Unary& unary, FusedSteps& steps) {
  using kernels::Function;
  if (unary.function == Function::silu) {
    steps.activation = FusedSteps::Activation::silu;
  } else if (unary.function == Function::hard_swish) {
    steps.activation = FusedSteps::Activation::hard_swish;
  } else if (unary.function == Function::leaky_relu) {
    steps.slope = unary.a;
  } else if (unary.function == Function::clamp) {
    steps.low = unary.a;
    steps.high = unary.b;
  } else {
    return unary.function == Function::copy;
  }
  return true;
}

std::size_t index_of(TileShape wanted) {
  const auto* found = std::ranges::find_if(kTileShapes, [&](const TileShape& each) {
    return each.rows == wanted.rows && each.groups == wanted.groups && each.split == wanted.split;
  });
  THIMBLE_CHECK(found != kTileShapes.end());
  return found - kTileShapes.begin();
}

}  // namespace

bool DenseInput::is_readable(bool as_halves, float scale) const {
  return std::ranges::all_of(parts, [&](const Part& part) {
    const bool images_follow = images == 1 || (height % (1 << part.shift_y) == 0 &&
                                               part.image_bytes == (height >> part.shift_y) * part.row_bytes);
    return part.is_half == as_halves && part.scale == scale &&
           std::max(part.shift_y, part.shift_x) <= Run::kMostShift && part.pixel_bytes <= Run::kMostPixelBytes &&
           images_follow;
  });
}

DenseRuns::DenseRuns(const DenseInput& input, Slide y, Slide x, int out_height, int out_width) {
  const bool is_half = input.parts[0].is_half;
  THIMBLE_CHECK(input.is_readable(is_half, input.parts[0].scale));
  const int pixels_each = is_paired(input) ? 2 : 1;
  THIMBLE_CHECK(input.width % pixels_each == 0 && x.stride % pixels_each == 0);
  if (is_paired(input)) {
    list_pairs(input.parts[0], y, x, *this);
  } else {
    for (int tap = 0; tap < y.taps * x.taps; ++tap) {
      for (const Part& part : input.parts)
        list_part(part, y.source(0, tap / x.taps), x.source(0, tap % x.taps), tap, y.taps * x.taps, *this);
    }
  }
  runs.resize(round_up<std::size_t>(runs.size(), kStepRuns));
  terms.resize(runs.size() * (is_half ? kOctet : 4), -1);
  layer = {.uses_tensor_cores = is_half,
           .steps = static_cast<int>(runs.size()) / kStepRuns,
           .in_height = input.height,
           .in_width = input.width / pixels_each,
           .stride_y = y.stride,
           .stride_x = x.stride / pixels_each,
           .out_height = out_height,
           .out_width = out_width,
           .pixels = input.images * out_height * out_width};
}

Fusion::Fusion(const program::Conv& layer)
    : bias(layer.bias.begin(), layer.bias.begin() + layer.filters.outputs), rest(layer.epilogue) {
  if (const auto* with = first_of<program::WithConstants>(rest); with && with->operation == kernels::Binary::add) {
    for (std::size_t i = 0; i < bias.size(); ++i) bias[i] += with->constants[i % with->constants.size()];
    rest = rest.subspan(1);
  }
  if (const auto* apply = first_of<program::Apply>(rest); apply && take_activation(apply->function, steps))
    rest = rest.subspan(1);
}

const conv::View* Fusion::next_addend() const {
  const auto* with = first_of<program::WithImage>(rest);
  return with != nullptr && with->operation == kernels::Binary::add ? &with->image : nullptr;
}

void Fusion::fuse_addend(const Part& image, const conv::View& output) {
  const bool pixels_follow =
      image.shift_y == 0 && image.shift_x == 0 &&
      (output.height == 1 || image.row_bytes == output.width * image.pixel_bytes) &&
      (output.batch == 1 || image.image_bytes == output.height * output.width * image.pixel_bytes);
  if (!pixels_follow || !image.is_aligned || image.channels != output.channels || image.channels % kOctet != 0) return;
  steps.residual = image;
  rest = rest.subspan(1);
  const auto* apply = first_of<program::Apply>(rest);
  if (apply == nullptr || apply->function.function != kernels::Function::clamp || apply->function.b != INFINITY) return;
  steps.floor = apply->function.a;
  rest = rest.subspan(1);
}

std::size_t tile_for(const Convolve& layer, int slots, int multiprocessors) {
  const auto warps_each = [&](TileShape tile) {
    return std::int64_t{slots} * divide_up(layer.pixels, tile.pixels()) * divide_up(layer.groups(), tile.groups) *
           tile.split / multiprocessors;
  };
  // A wide tile reads each pixel once for more channels, and a tall one each weight for more pixels.
  const TileShape largest = layer.groups() % 2 == 0 ? TileShape{2, 2, 1} : TileShape{4, 1, 1};
  for (const TileShape tile : {largest, TileShape{2, 1, 1}}) {
    if (warps_each(tile) >= kWarpsForLargerTile) return index_of(tile);
  }
  TileShape tile{1, 1, 1};
  while (tile.split < 8 && warps_each(tile) < kWarpsWithoutSplit && layer.steps >= 2 * tile.split * kLeastStepsEach)
    tile.split *= 2;
  return index_of(tile);
}

}  // namespace thimble::cuda
