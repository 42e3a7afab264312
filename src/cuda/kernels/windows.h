// Windows that have no long sums: depthwise and grouped convolutions, and pools.
#pragma once

#include "cuda/kernels/epilogue.h"
#include "cuda/kernels/warps.h"

namespace thimble::cuda {

// An index for each octet of the target.
struct Window {
  int indices() const { return target.indices(); }

  // Calls body(pixel, tap) for the pixels under the window that are in the image.
  template <class Body>
  THIMBLE_DEVICE void each_tap(const Target::Place& at, Body body) const {
    for (int ky = 0; ky < y.taps; ++ky) {
      for (int kx = 0; kx < x.taps; ++kx) {
        const Pixel source{at.image, y.source(at.y, ky), x.source(at.x, kx)};
        if (input.has(source.y, source.x)) body(source, ky * x.taps + kx);
      }
    }
  }

  Target target;
  View input;
  Slide y;
  Slide x;
};

// Its filters are floats, [tap][input of the group][output], with the outputs in whole octets.
struct ConvolveGroups : Window {
  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    const Target::Place at = target.place_of(index);
    const int line_floats = kOctet * target.octets.size();
    const float* own_filters = memory.floats(filters) + at.first_channel;
    Octet sums = load_floats(memory.table<float>(bias) + at.first_channel);
    each_tap(at, [&](Pixel source, int tap) {
      for (int term = 0; term < group_inputs; ++term) {
        const Octet weights = load_floats(own_filters + (tap * group_inputs + term) * line_floats);
        const Octet values = is_depthwise ? input.octet(memory, source, at.first_channel)
                                          : terms_of(memory, source, at.first_channel, term);
        THIMBLE_UNROLL
        for (int i = 0; i < kOctet; ++i) sums.value[i] += values.value[i] * weights.value[i];
      }
    });
    target.finish(memory, at, sums);
  }

  THIMBLE_DEVICE Octet terms_of(const Memory& memory, Pixel source, int first_channel, int term) const {
    Octet values;
    THIMBLE_UNROLL
    for (int i = 0; i < kOctet; ++i) {
      int group = least(first_channel + i, target.output.channels - 1);
      group_outputs.take(group);
      values.value[i] = input.value(memory, source, group * group_inputs + term);
    }
    return values;
  }

  Address filters;
  std::ptrdiff_t bias = 0;  // In the tables.
  int group_inputs = 1;
  Extent group_outputs;
  bool is_depthwise = false;
};

THIMBLE_DEVICE float pooled(bool is_max, float so_far, float value) {
  return is_max ? most(so_far, value) : so_far + value;
}

struct Pool : Window {
  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    const Target::Place at = target.place_of(index);
    Octet result{};
    if (is_max) Step::each(result, [](float) { return -INFINITY; });
    int inside = 0;
    each_tap(at, [&](Pixel source, int /*tap*/) {
      const Octet values = input.octet(memory, source, at.first_channel);
      THIMBLE_UNROLL
      for (int i = 0; i < kOctet; ++i) result.value[i] = pooled(is_max, result.value[i], values.value[i]);
      ++inside;
    });
    if (!is_max) {
      const int counted = counts_padding ? taps_before(y, at.y, input.height + pad_bottom) *
                                               taps_before(x, at.x, input.width + pad_right)
                                         : inside;
      const float share = 1 / static_cast<float>(most(counted, 1));
      Step::each(result, [&](float sum) { return sum * share; });
    }
    target.finish(memory, at, result);
  }

  THIMBLE_DEVICE static int taps_before(const Slide& slide, int output, int end) {
    int taps = 0;
    while (taps < slide.taps && slide.source(output, taps) < end) ++taps;
    return taps;
  }

  bool is_max = true;
  bool counts_padding = false;
  int pad_bottom = 0;
  int pad_right = 0;
};

// A pool of whole images, which would keep a lone thread waiting for each pixel in turn. A block for each octet.
struct PoolImages {
  static constexpr int kWarps = 4;

  struct PartialResults {
    float value[kWarps][kOctet];
  };

  int blocks() const { return target.indices(); }

  template <class Block>
  THIMBLE_DEVICE void operator()(const Memory& memory, Block& block) const {
    using Warp = typename Block::Warp;
    const Target::Place at = target.place_of(block.index());
    const int pixels = input.height * input.width;
    auto& partial = block.template shared<PartialResults>().value;
    const auto pool_some = [&](Warp& warp) {
      block.wait_for_inputs();
      typename Warp::template Lanes<float> results[kOctet];
      warp.each_lane([&](int lane) {
        THIMBLE_UNROLL
        for (auto& result : results) result[lane] = is_max ? -INFINITY : 0;
        for (int pixel = warp.index() * kLanes + lane; pixel < pixels; pixel += kWarps * kLanes) {
          const Octet values =
              input.octet(memory, {at.image, pixel / input.width, pixel % input.width}, at.first_channel);
          THIMBLE_UNROLL
          for (int i = 0; i < kOctet; ++i) results[i][lane] = pooled(is_max, results[i][lane], values.value[i]);
        }
      });
      THIMBLE_UNROLL
      for (int i = 0; i < kOctet; ++i) {
        warp.reduce(results[i], [&](float a, float b) { return pooled(is_max, a, b); });
        warp.each_lane([&](int lane) {
          if (lane == 0) partial[warp.index()][i] = results[i][lane];
        });
      }
    };
    const auto pool_all = [&](Warp& warp) {
      warp.each_lane([&](int lane) {
        if (warp.index() != 0 || lane != 0) return;
        Octet result;
        THIMBLE_UNROLL
        for (int i = 0; i < kOctet; ++i) {
          float value = partial[0][i];
          for (int other = 1; other < kWarps; ++other) value = pooled(is_max, value, partial[other][i]);
          result.value[i] = is_max ? value : value / static_cast<float>(pixels);
        }
        target.finish(memory, at, result);
      });
    };
    block.in_two_phases(pool_some, pool_all);
  }

  Target target;
  View input;
  bool is_max = true;
};

}  // namespace thimble::cuda
