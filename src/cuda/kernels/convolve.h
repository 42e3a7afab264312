// Dense convolution with no lowered matrix, on tensor cores or in float32.
//
// Theory of operation. As on the CPU, a filter's inputs are a list of runs of consecutive channels, and the kernel
// points at them where they lie. A run here is one vector: eight halves, or up to four floats. Concat, Split,
// upsampling and the taps of the window are all just other entries of the list.
//
// A warp makes a tile of 16 * Rows pixels by 32 * Groups channels. Lane l ends up with octet l % 4 of each group, for
// pixels l / 4, l / 4 + 8 and so on, and finishes and stores those itself.
//
// On tensor cores, a step takes four runs, and lane l loads run l % 4 of its own pixels straight into its fragments.
// That puts the terms in another order than the instruction's, but a sum does not care, and the weights are packed to
// match. The order of the output channels is free in the same way, which is how each lane comes by a whole octet. No
// operand passes through shared memory: the first-level cache serves the warps that read the same pixels or weights.
//
// In float32 there is no collective step. Each lane takes every run, and multiplies it by its own octet's weights.
//
// A small layer has too few tiles to fill the GPU. Then Split warps share one tile, each takes a part of the steps,
// and they add their sums in shared memory.
#pragma once

#include <array>

#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/warps.h"

namespace thimble::cuda {

inline constexpr int kGroupChannels = 32;
inline constexpr int kStepRuns = 4;

struct TileShape {
  int rows;
  int groups;
  int split;

  constexpr int pixels() const { return 16 * rows; }
  constexpr int channels() const { return kGroupChannels * groups; }
};

// Every one of them can run every layer.
inline constexpr std::array<TileShape, 7> kTileShapes{
    {{1, 1, 1}, {2, 1, 1}, {4, 1, 1}, {2, 2, 1}, {1, 1, 2}, {1, 1, 4}, {1, 1, 8}}};

// Where one vector of a filter's inputs lies. It is a Vector itself, so that a lane fetches it in one load.
class Run {
 public:
  static constexpr int kMostPixelBytes = (1 << 23) - 1;
  static constexpr int kMostShift = 3;
  static constexpr int kMostReach = (1 << 15) - 1;

  // One that only fills up the last step, and reads nothing.
  Run() = default;
  THIMBLE_ANYWHERE explicit Run(const Vector& words) : words_(words) {}
  // `count` values, from `offset_bytes` in pixel (0, 0) of `part`, for the tap that is (dy, dx) from a window's origin.
  Run(const Part& part, int offset_bytes, int dy, int dx, int count, bool is_vector)
      : words_{{static_cast<std::uint32_t>(offset_bytes), static_cast<std::uint32_t>(part.row_bytes),
                static_cast<std::uint32_t>(dy) << 16 | (static_cast<std::uint32_t>(dx) & 0xffff),
                static_cast<std::uint32_t>(part.pixel_bytes << 9 | part.shift_y << 7 | part.shift_x << 5 |
                                           static_cast<int>(is_vector) << 4 | count)}} {}

  THIMBLE_DEVICE int count() const { return static_cast<int>(words_.word[3] & 15); }
  THIMBLE_DEVICE bool is_vector() const { return (words_.word[3] & 16) != 0; }
  THIMBLE_DEVICE int dy() const { return static_cast<std::int32_t>(words_.word[2]) >> 16; }
  THIMBLE_DEVICE int dx() const { return static_cast<std::int16_t>(words_.word[2]); }
  // `row` is numbered through the images.
  THIMBLE_DEVICE std::uint32_t offset_bytes(int row, int x) const {
    const std::uint32_t last = words_.word[3];
    return words_.word[0] + (static_cast<std::uint32_t>(row) >> (last >> 7 & 3)) * words_.word[1] +
           (static_cast<std::uint32_t>(x) >> (last >> 5 & 3)) * (last >> 9);
  }

 private:
  Vector words_{};
};

// The epilogues that networks mostly have: an activation, a residual and a floor. Other steps get a launch of their
// own, because this code is repeated for each octet that a lane holds.
struct FusedSteps {
  enum class Activation : std::uint8_t { ramp, silu, hard_swish };

  THIMBLE_DEVICE void apply(const Memory& memory, int pixel, int first_channel, Octet& octet) const {
    if (activation == Activation::silu) {
      Step::each(octet, [](float x) { return x * quick_sigmoid(x); });
    } else if (activation == Activation::hard_swish) {
      Step::each(octet, [](float x) { return hard_swish(x); });
    } else {
      Step::each(octet, [&](float x) { return clamped(x < 0 ? slope * x : x, low, high); });
    }
    if (residual.channels == 0) return;
    const Octet other = load_whole_octet(
        memory.arena + residual.offset_bytes + pixel * residual.pixel_bytes + first_channel * residual.value_bytes(),
        residual.is_half, residual.scale);
    THIMBLE_UNROLL
    for (int i = 0; i < kOctet; ++i) octet.value[i] = most(octet.value[i] + other.value[i], floor);
  }

  Activation activation = Activation::ramp;
  float slope = 1;
  float low = -INFINITY;
  float high = INFINITY;
  Part residual;  // Aligned whole octets, with pixels that follow one another. Without channels if there is none.
  float floor = -INFINITY;
};

struct Convolve {
  THIMBLE_ANYWHERE int groups() const { return (output.channels + kGroupChannels - 1) / kGroupChannels; }

  bool uses_tensor_cores = false;
  std::ptrdiff_t runs = 0;  // In the tables: [step][4].
  int steps = 0;
  // Among the weights. Halves are [group][step][product][lane][8 terms], and floats [group][run][term][32 channels].
  std::ptrdiff_t weights = 0;
  std::ptrdiff_t bias = 0;     // In the tables, in whole octets.
  std::ptrdiff_t scales = -1;  // Likewise, if the sums are of levels.
  int in_height = 0;
  int in_width = 0;
  int stride_y = 1;
  int stride_x = 1;
  Extent out_height;
  Extent out_width;
  int pixels = 0;  // Of all images.
  FusedSteps fused;
  Output output;
};

template <bool kTensorCores, int kRows, int kGroups, int kSplit>
class ConvolveTiles {
 public:
  static constexpr int kWarps = kSplit > 1 ? kSplit : 4;

  explicit ConvolveTiles(const Convolve& layer) : layer_(layer), across_((layer.groups() + kGroups - 1) / kGroups) {}

  int blocks() const { return (layer_.pixels + kBlockPixels - 1) / kBlockPixels * across_.size(); }

  template <class Block>
  THIMBLE_DEVICE void operator()(const Memory& memory, Block& block) const {
    using Warp = typename Block::Warp;
    using LaneSums = typename Warp::template Lanes<Sums>;
    int down = block.index();
    const int first_group = across_.take(down) * kGroups;
    const int block_pixel = down * kBlockPixels;
    if constexpr (kSplit == 1) {
      block.each_warp([&](Warp& warp) {
        const int first_pixel = block_pixel + warp.index() * kTilePixels;
        LaneSums sums;
        accumulate(memory, block, warp, {first_pixel, first_group, 0}, sums);
        warp.each_lane([&](int lane) {
          THIMBLE_UNROLL
          for (int i = 0; i < kLaneOctets; ++i) finish(memory, first_pixel, first_group, lane, i, sums[lane].octets[i]);
        });
      });
    } else {
      auto& partial = block.template shared<PartialSums>().value;
      const auto leave_sums = [&](Warp& warp) {
        LaneSums sums;
        accumulate(memory, block, warp, {block_pixel, first_group, warp.index()}, sums);
        warp.each_lane([&](int lane) {
          THIMBLE_UNROLL
          for (int i = 0; i < kLaneOctets * kOctet; ++i)
            partial[warp.index()][i / kOctet][i % kOctet][lane] = sums[lane].octets[i / kOctet].value[i % kOctet];
        });
      };
      const auto add_sums = [&](Warp& warp) {
        warp.each_lane([&](int lane) {
          for (int i = warp.index(); i < kLaneOctets; i += kSplit) {
            Octet total{};
            THIMBLE_UNROLL
            for (int k = 0; k < kSplit * kOctet; ++k)
              total.value[k % kOctet] += partial[k / kOctet][i][k % kOctet][lane];
            finish(memory, block_pixel, first_group, lane, i, total);
          }
        });
      };
      block.in_two_phases(leave_sums, add_sums);
    }
  }

 private:
  static constexpr int kTilePixels = 16 * kRows;
  static constexpr int kBlockPixels = kTilePixels * (kSplit > 1 ? 1 : kWarps);
  static constexpr int kLanePixels = 2 * kRows;
  static constexpr int kLaneOctets = kLanePixels * kGroups;

  struct Share {
    int first_pixel;
    int first_group;
    int first_step;
  };
  struct Sums {
    Octet octets[kLaneOctets];  // [pixel][group]
  };
  struct PartialSums {
    float value[kSplit][kLaneOctets][kOctet][kLanes];
  };
  // The origin of a pixel's window in the input.
  struct Origin {
    int first_row;  // Of its image.
    int y;
    int x;
  };
  struct Origins {
    Origin of[kLanePixels];
  };
  struct Operands {
    Vector inputs[kLanePixels];
    Vector weights[kGroups][4];
  };

  // A pixel beyond the last repeats the last, and is not stored.
  THIMBLE_DEVICE Origins origins_of(int first_pixel, int lane) const {
    Origins origins;
    THIMBLE_UNROLL
    for (int i = 0; i < kLanePixels; ++i) {
      int rest = least(first_pixel + 8 * i + lane / 4, layer_.pixels - 1);
      origins.of[i].x = layer_.out_width.take(rest) * layer_.stride_x;
      origins.of[i].y = layer_.out_height.take(rest) * layer_.stride_y;
      origins.of[i].first_row = rest * layer_.in_height;
    }
    return origins;
  }

  THIMBLE_DEVICE Run run_at(const Memory& memory, int index) const {
    return Run(load_vector(memory.table<Vector>(layer_.runs) + least(index, layer_.steps * kStepRuns - 1)));
  }

  // Zeros in the padding.
  THIMBLE_DEVICE Vector input_of(const Memory& memory, const Run& run, const Origin& origin) const {
    const int y = origin.y + run.dy();
    const int x = origin.x + run.dx();
    const bool is_inside = static_cast<unsigned>(y) < static_cast<unsigned>(layer_.in_height) &&
                           static_cast<unsigned>(x) < static_cast<unsigned>(layer_.in_width);
    const std::byte* start = memory.arena + (is_inside ? run.offset_bytes(origin.first_row + y, x) : 0);
    Vector input{};
    if (is_inside && run.is_vector()) input = load_vector(start);
    if constexpr (!kTensorCores) {
      if (run.is_vector()) return input;
      THIMBLE_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (is_inside && i < run.count()) input.word[i] = bits_of(reinterpret_cast<const float*>(start)[i]);
      }
    }
    return input;
  }

  // A group beyond the last repeats the last too.
  THIMBLE_DEVICE const Vector* weights_of(const Memory& memory, int group, int step) const {
    constexpr int kStepVectors = 128;
    const int block = least(group, layer_.groups() - 1) * layer_.steps + step;
    return reinterpret_cast<const Vector*>(memory.weights + layer_.weights) + block * kStepVectors;
  }

  template <class Block, class Warp, class LaneSums>
  THIMBLE_DEVICE void accumulate(const Memory& memory, Block& block, Warp& warp, Share share, LaneSums& sums) const {
    warp.each_lane([&](int lane) { sums[lane] = {}; });
    if (share.first_pixel >= layer_.pixels || share.first_step >= layer_.steps) return block.wait_for_inputs();
    if constexpr (kTensorCores) {
      sum_halves(memory, block, warp, share, sums);
    } else {
      block.wait_for_inputs();
      warp.each_lane([&](int lane) { sum_floats(memory, share, lane, sums[lane]); });
    }
  }

  template <class Block, class Warp, class LaneSums>
  THIMBLE_DEVICE void sum_halves(const Memory& memory, Block& block, Warp& warp, Share share, LaneSums& sums) const {
    using Loaded = typename Warp::template Lanes<Operands>;
    typename Warp::template Lanes<Origins> origins;
    typename Warp::template Lanes<Run> next_run;
    warp.each_lane([&](int lane) {
      origins[lane] = origins_of(share.first_pixel, lane);
      next_run[lane] = run_at(memory, share.first_step * kStepRuns + lane % kStepRuns);
    });
    const auto load_weights = [&](int step, Loaded& to) {
      warp.each_lane([&](int lane) {
        THIMBLE_UNROLL
        for (int i = 0; i < 4 * kGroups; ++i) {
          const Vector* of_step = weights_of(memory, share.first_group + i / 4, step);
          to[lane].weights[i / 4][i % 4] = load_vector(of_step + i % 4 * kLanes + lane);
        }
      });
    };
    const auto load_inputs = [&](int step, Loaded& to) {
      warp.each_lane([&](int lane) {
        THIMBLE_UNROLL
        for (int i = 0; i < kLanePixels; ++i)
          to[lane].inputs[i] = input_of(memory, next_run[lane], origins[lane].of[i]);
        next_run[lane] = run_at(memory, (step + kSplit) * kStepRuns + lane % kStepRuns);
      });
    };
    const auto load = [&](int step, Loaded& to) {
      if (step >= layer_.steps) return;
      load_weights(step, to);
      load_inputs(step, to);
    };

    // Two sets of registers take turns, so that one step's loads are in flight during the other's products.
    Loaded even;
    Loaded odd;
    load_weights(share.first_step, even);
    block.wait_for_inputs();
    load_inputs(share.first_step, even);
    for (int step = share.first_step; step < layer_.steps; step += 2 * kSplit) {
      load(step + kSplit, odd);
      multiply(warp, even, sums);
      if (step + kSplit >= layer_.steps) break;
      load(step + 2 * kSplit, even);
      multiply(warp, odd, sums);
    }
  }

  template <class Warp, class Loaded, class LaneSums>
  THIMBLE_DEVICE static void multiply(Warp& warp, Loaded& operands, LaneSums& sums) {
    THIMBLE_UNROLL
    for (int i = 0; i < 2 * kRows * kGroups * 4; ++i) {
      const int product = i % 4;
      const int group = i / 4 % kGroups;
      const int pixel = i / 4 / kGroups % kRows * 2;
      const int word = i / 4 / kGroups / kRows * 2;
      warp.multiply([&](int lane) {
        const std::uint32_t* upper = operands[lane].inputs[pixel].word + word;
        const std::uint32_t* lower = operands[lane].inputs[pixel + 1].word + word;
        const std::uint32_t* weights = operands[lane].weights[group][product].word + word;
        return Fragments{{upper[0], lower[0], upper[1], lower[1]},
                         {weights[0], weights[1]},
                         sums[lane].octets[pixel * kGroups + group].value + 2 * product,
                         sums[lane].octets[(pixel + 1) * kGroups + group].value + 2 * product};
      });
    }
  }

  THIMBLE_DEVICE void sum_floats(const Memory& memory, Share share, int lane, Sums& sums) const {
    constexpr int kRunFloats = 4 * kGroupChannels;
    const Origins origins = origins_of(share.first_pixel, lane);
    const auto after = [](int run) { return run + 1 + ((run + 1) % kStepRuns == 0 ? (kSplit - 1) * kStepRuns : 0); };
    Run next_run = run_at(memory, share.first_step * kStepRuns);
    for (int run = share.first_step * kStepRuns; run < layer_.steps * kStepRuns && next_run.count() > 0;
         run = after(run)) {
      Vector inputs[kLanePixels];
      THIMBLE_UNROLL
      for (int i = 0; i < kLanePixels; ++i) inputs[i] = input_of(memory, next_run, origins.of[i]);
      next_run = run_at(memory, after(run));
      THIMBLE_UNROLL
      for (int i = 0; i < 4 * kGroups; ++i) {
        const int group = i / 4;
        const int term = i % 4;
        const auto* of_group = reinterpret_cast<const float*>(weights_of(memory, share.first_group + group, 0));
        const Octet weights = load_floats(of_group + run * kRunFloats + term * kGroupChannels + lane % 4 * kOctet);
        THIMBLE_UNROLL
        for (int pixel = 0; pixel < kLanePixels; ++pixel) {
          THIMBLE_UNROLL
          for (int k = 0; k < kOctet; ++k)
            sums.octets[pixel * kGroups + group].value[k] += float_of(inputs[pixel].word[term]) * weights.value[k];
        }
      }
    }
  }

  THIMBLE_DEVICE void finish(const Memory& memory, int first_pixel, int first_group, int lane, int which,
                             Octet octet) const {
    const int pixel = first_pixel + which / kGroups * 8 + lane / 4;
    const int first_channel = (first_group + which % kGroups) * kGroupChannels + lane % 4 * kOctet;
    if (pixel >= layer_.pixels || first_channel >= layer_.output.channels) return;
    const Octet bias = load_floats(memory.table<float>(layer_.bias) + first_channel);
    Octet scales{{1, 1, 1, 1, 1, 1, 1, 1}};
    if (kTensorCores && layer_.scales >= 0) scales = load_floats(memory.table<float>(layer_.scales) + first_channel);
    THIMBLE_UNROLL
    for (int i = 0; i < kOctet; ++i) octet.value[i] = fmaf(octet.value[i], scales.value[i], bias.value[i]);
    layer_.fused.apply(memory, pixel, first_channel, octet);
    layer_.output.store(memory, pixel, first_channel, octet);
  }

  Convolve layer_;
  Extent across_;  // Tiles, along the channels.
};

}  // namespace thimble::cuda
