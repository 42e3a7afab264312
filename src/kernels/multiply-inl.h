// The matrix product behind every dense convolution: a tile of sums stays in registers while weights stream past.
//
// A tile is a few output pixels by a few panels of output channels. For each input k, the kernel loads one row of
// weights, spreads each pixel's input k over a vector, and adds their products to the sums:
//
//                        weights[k]: 48 channels
//                        [ 16 ][ 16 ][ 16 ]
//     pixel 0, input k   [ += ][ += ][ += ]      With AVX-512, 3 + 8 loads feed 24 multiply-adds,
//     ...                ...                     and no sum touches memory until the tile is done.
//     pixel 7, input k   [ += ][ += ][ += ]
//
// A pixel's inputs need not be in one piece. They come as runs, such as the 3 x channels floats under each row of a
// 3 x 3 window, and the weights are packed in the order of the runs. So nothing is copied into a matrix first.
//
// Each sum starts at its bias and takes its inputs in order, whatever the size of the tile. The smaller tiles that
// finish a row therefore give the same bits as a full one. Winograd's products use the same Sums, with a single run.

constexpr int kPanelVectors = kPanel / kLanes;

// The tile is the largest that leaves registers for one row of weights and one input. In sums + weights + inputs:
// AVX-512 takes 24 + 3 + 1 of its 32 registers and AVX2 12 + 2 + 1 of 16. SSE4 has 12 sums in its 16.
#if HWY_ARCH_ARM_A64
constexpr int kTilePixels = 5;  // NEON keeps every pixel's inputs too, four to a register: 20 + 4 + 5 of 32.
#else
constexpr int kTilePixels = kLanes == 16 ? 8 : kLanes == 8 ? 6 : kLanes == 4 ? 3 : 1;
#endif
constexpr int kTilePanels = kLanes == 16 ? 3 : 1;
constexpr int kHalfTilePixels = (kTilePixels + 1) / 2;
static_assert(kTilePixels <= kMaxTilePixels);

// The arguments of __builtin_prefetch() that ask for a read into the second-level cache.
constexpr int kForReading = 0;
constexpr int kIntoLevel2 = 2;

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
    if constexpr (kPrefetches) __builtin_prefetch(weights + ahead, kForReading, kIntoLevel2);
    Vector row[kVectors];
    THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = Whole().load(weights + v * kLanes);
    THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        // In assembly, because with the intrinsic GCC copies each sum to another register around every multiply-add.
        asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sums[p][v].raw) : "w"(row[v].raw), "w"(fours[p].raw), "i"(kStep));
      }
    }
    if constexpr (kStep < 3) add_four<kPrefetches, kStep + 1>(fours, weights + kPanel, ahead);
  }
#endif

  // Adds inputs [k, end). With kPrefetches, each step also fetches the cache line `ahead` floats after its weights.
  template <bool kPrefetches = false>
  HWY_INLINE void add_run(const float* const (&inputs)[kPixels], std::ptrdiff_t k, std::ptrdiff_t end,
                          const float* weights, std::ptrdiff_t panel_stride, std::ptrdiff_t ahead = 0) {
    THIMBLE_DEBUG_CHECK(k < end);
#if HWY_ARCH_ARM_A64
    for (; k + 4 <= end; k += 4, weights += 4 * kPanel) {
      Vector fours[kPixels];
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) fours[p] = Whole().load(inputs[p] + k);
      add_four<kPrefetches>(fours, weights, ahead);
    }
    if (k == end) return;
#endif
    do {
      if constexpr (kPrefetches) __builtin_prefetch(weights + ahead, kForReading, kIntoLevel2);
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

// A tile that is not full goes through the stack, so that no store from the registers needs a branch.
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

// Each repeat of each tile is one pass over the same weights, and `first_pass` is the number of passes before this
// tile. Pass 0 waits for those weights to come from memory. Passes 1 to kPanels find them in the cache, so each uses
// the idle bus to fetch one of the panels that the next call will need.
template <int kPixels, int kPanels>
HWY_NOINLINE void convolve_tile(const Tile& tile, const Panels& panels, int first_pass, int first_repeat = 0) {
  THIMBLE_DEBUG_CHECK(tile.pixels >= 1 && tile.pixels <= kPixels);
  THIMBLE_DEBUG_CHECK(tile.runs >= 1);
  THIMBLE_DEBUG_CHECK(tile.repeats == 1 || tile.advances != nullptr);
  for (int repeat = first_repeat; repeat < tile.repeats; ++repeat) {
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

// Where a panel is one vector, a tile of one panel has too few sums to keep the multipliers busy, and short runs spend
// as long on their pointers as on their products. So two repeats of a full tile go at once. Returns how many are done.
[[maybe_unused]] HWY_NOINLINE int convolve_pairs(const Tile& tile, const Panels& panels) {
  const Part lanes{panels.channels};
  const Vector bias = panels.bias != nullptr ? Whole().load(panels.bias) : hn::Zero(Floats());
  int repeat = 0;
  for (; repeat + 2 <= tile.repeats; repeat += 2) {
    Vector sums[2 * kTilePixels];
    THIMBLE_UNROLL for (Vector& sum : sums) sum = bias;
    const float* weights = panels.weights;
    int run = 0;
    do {
      const float* inputs[kTilePixels];
      THIMBLE_UNROLL for (int p = 0; p < kTilePixels; ++p) inputs[p] = tile.inputs[run * kTilePixels + p];
      std::ptrdiff_t k = repeat * tile.advances[run];
      std::ptrdiff_t next_k = k + tile.advances[run];
      const float* const end = weights + std::ptrdiff_t{tile.run_lengths[run]} * kPanel;
      do {
        asm("" : "+r"(k), "+r"(next_k));  // Or GCC keeps sixteen pointers, most of them on the stack.
        const Vector row = Whole().load(weights);
        THIMBLE_UNROLL for (int p = 0; p < kTilePixels; ++p) {
          sums[p] = hn::MulAdd(splat(inputs[p][k]), row, sums[p]);
          sums[kTilePixels + p] = hn::MulAdd(splat(inputs[p][next_k]), row, sums[kTilePixels + p]);
        }
        ++k;
        ++next_k;
      } while ((weights += kPanel) != end);
    } while (++run < tile.runs);
    if (panels.clamp != nullptr) {
      THIMBLE_UNROLL for (Vector& sum : sums) sum = between(sum, panels.clamp->low, panels.clamp->high);
    }
    const std::ptrdiff_t advance = tile.output_advance;
    const std::ptrdiff_t offset = panels.output_offset + repeat * advance;
    float* const* outputs = tile.outputs;
    THIMBLE_UNROLL for (int p = 0; p < 2 * kTilePixels; ++p) {
      lanes.store(sums[p], outputs[p % kTilePixels] + offset + p / kTilePixels * advance);
    }
  }
  return repeat;
}

// Finds the smallest compiled tile that holds the channels, and then each tile's pixels.
template <int kPanels = kTilePanels>
void convolve_panels(const Tile* tiles, int count, const Panels& panels) {
  if constexpr (kPanels > 1) {
    if (panels.channels <= (kPanels - 1) * kPanel) return convolve_panels<kPanels - 1>(tiles, count, panels);
  }
  int pass = 0;
  for (const Tile* tile = tiles; tile != tiles + count; pass += tile->repeats, ++tile) {
    if constexpr (kPanels * kPanelVectors == 1) {
      if (tile->pixels == kTilePixels && tile->repeats > 1) {
        const int done = convolve_pairs(*tile, panels);
        if (done < tile->repeats) convolve_tile<kTilePixels, kPanels>(*tile, panels, pass, done);
        continue;
      }
    }
    if (tile->pixels > kHalfTilePixels) {
      convolve_tile<kTilePixels, kPanels>(*tile, panels, pass);
    } else if (tile->pixels > 1) {
      convolve_tile<kHalfTilePixels, kPanels>(*tile, panels, pass);
    } else {
      convolve_tile<1, kPanels>(*tile, panels, pass);
    }
  }
}

void convolve(const Tile* tiles, int count, const Panels& panels) {
  THIMBLE_DEBUG_CHECK(panels.channels >= 1 && panels.channels <= kTilePanels * kPanel);
  convolve_panels(tiles, count, panels);
}

template <int kPixels, int kPanels>
HWY_INLINE void multiply_position(const PositionProducts& products, int position, int tile) {
  const std::ptrdiff_t depth = products.depth;
  const float* inputs[kPixels];
  THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
    inputs[p] = products.in.data + (tile + p) * products.in.stride + position * products.in_position_stride;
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

void multiply_positions(const PositionProducts& products) {
  THIMBLE_DEBUG_CHECK(products.panels >= 1 && products.panels <= kTilePanels);
  multiply_position_panels(products);
}
