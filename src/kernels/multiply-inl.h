// The matrix product behind every dense convolution: a tile of sums stays in registers while weights stream past.

constexpr int kPanelVectors = kPanel / kLanes;

// As many sums as leave registers for one row of weights and one input.
#if HWY_ARCH_ARM_A64
constexpr int kTilePixels = 5;  // NEON keeps every pixel's inputs too, four to a register: 20 + 4 + 5 of 32.
#else
constexpr int kTilePixels = kLanes == 16 ? 8 : kLanes == 8 ? 6 : kLanes == 4 ? 3 : 1;
#endif
constexpr int kTilePanels = kLanes == 16 ? 3 : 1;
constexpr int kHalfTilePixels = (kTilePixels + 1) / 2;
static_assert(kTilePixels <= kMaxTilePixels);

template <int kPixels, int kPanels>
struct Sums {
  static constexpr int kVectors = kPanels * kPanelVectors;
  Vector sums[kPixels][kVectors];

  HWY_INLINE void start(const float* bias) {
    THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector first = bias != nullptr ? Whole().load(bias + v * kLanes) : hn::Zero(Floats());
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][v] = first;
    }
  }

#if HWY_ARCH_ARM_A64
  // NEON multiplies by any lane of a register, so one load serves four steps. The order of the sum does not change.
  template <bool kPrefetches, int kStep = 0>
  HWY_INLINE void add_four(const Vector (&fours)[kPixels], const float* weights, std::ptrdiff_t ahead) {
    static_assert(kPanels == 1);
    if constexpr (kPrefetches) __builtin_prefetch(weights + ahead, 0, 2);
    Vector row[kVectors];
    THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = Whole().load(weights + v * kLanes);
    THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        // Given the intrinsic, GCC moves the sums from register to register.
        asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sums[p][v].raw) : "w"(row[v].raw), "w"(fours[p].raw), "i"(kStep));
      }
    }
    if constexpr (kStep < 3) add_four<kPrefetches, kStep + 1>(fours, weights + kPanel, ahead);
  }
#endif

  // Adds inputs [k, end). With kPrefetches, it also fetches one panel's worth from `ahead` floats after the weights.
  template <bool kPrefetches = false>
  HWY_INLINE void add_run(const float* const (&inputs)[kPixels], std::ptrdiff_t k, std::ptrdiff_t end,
                          const float* weights, std::ptrdiff_t panel_stride, std::ptrdiff_t ahead = 0) {
#if HWY_ARCH_ARM_A64
    for (; k + 4 <= end; k += 4, weights += 4 * kPanel) {
      Vector fours[kPixels];
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) fours[p] = Whole().load(inputs[p] + k);
      add_four<kPrefetches>(fours, weights, ahead);
    }
    if (k == end) return;
#endif
    do {
      if constexpr (kPrefetches) __builtin_prefetch(weights + ahead, 0, 2);
      Vector row[kVectors];
      THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) {
        row[v] = Whole().load(weights + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes);
      }
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        const Vector input = splat(inputs[p][k]);
        THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) sums[p][v] = hn::MulAdd(input, row[v], sums[p][v]);
      }
      weights += kPanel;
    } while (++k < end);
  }

  HWY_INLINE void clamp(const Clamp& range) {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) sums[p][v] = between(sums[p][v], range.low, range.high);
    }
  }

  HWY_INLINE void store(int pixel, float* out) const {
    THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) Whole().store(sums[pixel][v], out + v * kLanes);
  }
};

HWY_NOINLINE void copy_sums(const float* sums, int stride, const Tile& tile, int channels, std::ptrdiff_t offset) {
  for (int p = 0; p < tile.pixels; ++p) {
    const float* from = sums + p * stride;
    float* to = tile.outputs[p] + offset;
    for_each_vector(channels,
                    [&](std::ptrdiff_t i, auto lanes) THIMBLE_LAMBDA { lanes.store(Whole().load(from + i), to + i); });
  }
}

template <int kPixels, int kPanels>
HWY_INLINE void store_tile(const Sums<kPixels, kPanels>& sums, const Tile& tile, int channels, std::ptrdiff_t offset) {
  constexpr int kChannels = kPanels * kPanel;
  if (tile.pixels == kPixels && channels == kChannels) {
    float* const* outputs = tile.outputs;
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums.store(p, outputs[p] + offset);
    return;
  }
  HWY_ALIGN float spare[kPixels * kChannels];
  THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums.store(p, spare + p * kChannels);
  copy_sums(spare, kChannels, tile, channels, offset);
}

// `first_pass` counts the passes over these weights so far. Each of the first few fetches one of the next panels.
template <int kPixels, int kPanels>
HWY_NOINLINE void convolve_tile(const Tile& tile, const Panels& panels, int first_pass) {
  for (int repeat = 0; repeat < tile.repeats; ++repeat) {
    Sums<kPixels, kPanels> sums;
    sums.start(panels.bias);
    const int pass = first_pass + repeat;
    const bool prefetches = kPixels == kTilePixels && panels.prefetches && pass > 0 && pass <= kPanels;
    const float* weights = panels.weights;
    int run = 0;
    do {
      const float* inputs[kPixels];
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) inputs[p] = tile.inputs[run * kTilePixels + p];
      const std::ptrdiff_t start = repeat > 0 ? repeat * tile.advances[run] : 0;
      const std::ptrdiff_t length = tile.run_lengths[run];
      if (prefetches) {
        sums.template add_run<true>(inputs, start, start + length, weights, panels.stride,
                                    (kPanels + pass - 1) * panels.stride);
      } else {
        sums.add_run(inputs, start, start + length, weights, panels.stride);
      }
      weights += length * kPanel;
    } while (++run < tile.runs);
    if (panels.clamp != nullptr) sums.clamp(*panels.clamp);
    store_tile(sums, tile, panels.channels, panels.output_offset + repeat * tile.output_advance);
  }
}

template <int kPanels = kTilePanels>
void convolve_panels(const Tile* tiles, int count, const Panels& panels) {
  if constexpr (kPanels > 1) {
    if (panels.channels <= (kPanels - 1) * kPanel) return convolve_panels<kPanels - 1>(tiles, count, panels);
  }
  int pass = 0;
  for (const Tile* tile = tiles; tile != tiles + count; pass += tile->repeats, ++tile) {
    if (tile->pixels > kHalfTilePixels) {
      convolve_tile<kTilePixels, kPanels>(*tile, panels, pass);
    } else if (tile->pixels > 1) {
      convolve_tile<kHalfTilePixels, kPanels>(*tile, panels, pass);
    } else {
      convolve_tile<1, kPanels>(*tile, panels, pass);
    }
  }
}

void convolve(const Tile* tiles, int count, const Panels& panels) { convolve_panels(tiles, count, panels); }

template <int kPixels, int kPanels>
HWY_INLINE void multiply_position(const PositionProducts& products, int position, int tile) {
  const std::ptrdiff_t depth = products.depth;
  const float* inputs[kPixels];
  THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
    inputs[p] = products.in.data + (tile + p) * products.in.stride + position * depth;
  }
  Sums<kPixels, kPanels> sums;
  sums.start(nullptr);
  sums.add_run(inputs, 0, depth, products.weights + position * depth * kPanel, products.positions * depth * kPanel);
  const std::ptrdiff_t out_stride = products.out.stride;
  float* out = products.out.data + tile * out_stride + position * products.out_position_stride;
  THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums.store(p, out + p * out_stride);
}

template <int kPanels = kTilePanels>
void multiply_position_panels(const PositionProducts& products) {
  if constexpr (kPanels > 1) {
    if (products.panels < kPanels) return multiply_position_panels<kPanels - 1>(products);
  }
  for (int position = 0; position < products.positions; ++position) {
    int tile = 0;
    for (; products.tiles - tile > kTilePixels / 2; tile += kTilePixels) {
      multiply_position<kTilePixels, kPanels>(products, position, tile);
    }
    if (tile < products.tiles) multiply_position<kHalfTilePixels, kPanels>(products, position, tile);
  }
}

void multiply_positions(const PositionProducts& products) { multiply_position_panels(products); }
