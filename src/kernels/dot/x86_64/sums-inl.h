// The dot kernels of x86, for any vector width. In a step, a vector holds one word of weights for each of some outputs,
// and a pixel's word is spread over another.
//
// VNNI multiplies the two and adds to the sums in one instruction, as AVX-512 BF16 does for bfloat16. Older CPUs take
// three, and the first of them, vpmaddubsw, adds neighbouring products in 16 bits and saturates:
//
//   255 * 100 + 255 * 90 = 48,450, which it makes 32,767
//
// Most engines live with that, or halve the range of their weights. Here each step's Hazard bits say how much room its
// weights leave, whatever the input, and the kernel takes the shortest way that is exact:
//
//   two steps fit in 16 bits    5 instructions for the two    all but a few steps in a hundred of 7-bit weights
//   one step fits               3 instructions                four steps in five of 8-bit weights
//   a pair could overflow       6 instructions                the even weights, and then the odd ones
//
// A branch on the last case would be mispredicted so often that it cost more than the arithmetic. So such a step's odd
// weights are masked off, without a branch, and a second loop then goes through just those steps and adds them.
#pragma once

#include <immintrin.h>

#include "kernels/dot/tiles-inl.h"

namespace thimble::kernels {
namespace {  // NOLINT(cert-dcl59-cpp,misc-anonymous-namespace-in-header): each file must have a copy of its own.

#if defined(__AVX512BW__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
constexpr int kPanelVectors = kStepBytes / kVectorBytes;

using Words [[gnu::vector_size(kVectorBytes)]] = std::int32_t;
using Shorts [[gnu::vector_size(kVectorBytes)]] = std::int16_t;

THIMBLE_INLINE Words spread(const float* word) { return Words{} + load<std::int32_t>(word); }

// The products of unsigned and signed bytes, added in pairs.
THIMBLE_INLINE Shorts pair_products(Words inputs, Words weights) {
#if defined(__AVX512BW__)
  return Shorts(_mm512_maddubs_epi16(__m512i(inputs), __m512i(weights)));
#elif defined(__AVX2__)
  return Shorts(_mm256_maddubs_epi16(__m256i(inputs), __m256i(weights)));
#else
  return Shorts(_mm_maddubs_epi16(__m128i(inputs), __m128i(weights)));
#endif
}

// The last addition is in assembly, because GCC would otherwise reorder the additions and spill the sums.
THIMBLE_INLINE void add_pairs(Words& sums, Shorts pairs) {
  static constexpr Shorts kOnes = Shorts{} + 1;
#if defined(__AVX512BW__)
  asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(_mm512_madd_epi16(__m512i(pairs), __m512i(kOnes))));
#elif defined(__AVX2__)
  // The ones stay in memory, since the tile takes every register.
  asm("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "+x"(pairs) : "m"(kOnes));
#else
  asm("paddd %1, %0" : "+x"(sums) : "x"(_mm_madd_epi16(__m128i(pairs), __m128i(kOnes))));
#endif
}

template <int kPixels, int kPanels, bool kOfBytes>
class SumsInRegisters {
 public:
  THIMBLE_INLINE SumsInRegisters(const DotPanels& panels, Target out) : panels_(panels), out_(out) {
    THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) {
      Words first{};
      if constexpr (kOfBytes) {
        const std::byte* weight_sums = weight_sums_of(panels, v / kPanelVectors);
        first = load<Words>(weight_sums + v % kPanelVectors * kVectorBytes) * -panels.input_zero_point;
      }
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums_[p][v] = first;
    }
  }

  THIMBLE_INLINE void store() const {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      THIMBLE_UNROLL for (int v = 0; v < kVectors; ++v) {
        store_to(out_.data + p * out_.stride + v * (kPanel / kPanelVectors), sums_[p][v]);
      }
    }
  }

 protected:
  static constexpr int kVectors = kPanels * kPanelVectors;

  THIMBLE_INLINE static Words weights_at(const std::byte* step, std::ptrdiff_t stride, int vector) {
    return load<Words>(step + vector / kPanelVectors * stride + vector % kPanelVectors * kVectorBytes);
  }

  const DotPanels& panels_;
  const Target out_;
  Words sums_[kPixels][kVectors];
};

// For a CPU that does a step in one instruction, which is Instruction::add(sums, inputs, weights).
template <class Instruction, int kPixels, int kPanels>
class FusedSums : public SumsInRegisters<kPixels, kPanels, Instruction::kOfBytes> {
  using Base = SumsInRegisters<kPixels, kPanels, Instruction::kOfBytes>;

 public:
  using Base::Base;

  THIMBLE_INLINE void add_run(const float* const (&inputs)[kPixels], std::ptrdiff_t k, std::ptrdiff_t end,
                              std::ptrdiff_t step) {
    const std::byte* weights = this->panels_.weights + step * kStepBytes;
    const std::ptrdiff_t stride = this->panels_.stride_bytes;
    do {
      Words row[Base::kVectors];
      THIMBLE_UNROLL for (int v = 0; v < Base::kVectors; ++v) row[v] = Base::weights_at(weights, stride, v);
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        const Words input = spread(inputs[p] + k);
        THIMBLE_UNROLL for (int v = 0; v < Base::kVectors; ++v) Instruction::add(this->sums_[p][v], input, row[v]);
      }
      weights += kStepBytes;
    } while (++k < end);
  }
};

// `kRoomy` is for panels that have no pair which overflows, and few steps that cannot be added to the next.
template <bool kRoomy, int kPixels, int kPanels>
class PairedSums : public SumsInRegisters<kPixels, kPanels, true> {
  using Base = SumsInRegisters<kPixels, kPanels, true>;
  using Inputs = const float* const[kPixels];

 public:
  using Base::Base;

  THIMBLE_INLINE void add_run(Inputs& inputs, std::ptrdiff_t k, std::ptrdiff_t end, std::ptrdiff_t step) {
    // Both are indexed by k.
    const std::byte* weights = this->panels_.weights + (step - k) * kStepBytes;
    const std::uint8_t* hazards = hazards_of(this->panels_) + (step - k);
    const std::ptrdiff_t stride = this->panels_.stride_bytes;
    if constexpr (kRoomy) {
      do {
        for (; __builtin_expect(k + 1 < end && (any_of(hazards + k, stride) & kTwoStepsOverflow) == 0, 1); k += 2) {
          add_two_steps(inputs, k, weights + k * kStepBytes, stride);
        }
        if (k == end) return;
        add_step<0, kPanels>(inputs, k, weights + k * kStepBytes, stride, [](int) { return -1; });
      } while (++k < end);
    } else {
      constexpr std::int32_t kEven = 0x00ff00ff;
      static constexpr std::int32_t kKept[] = {-1, kEven};
      std::ptrdiff_t at = k;
      do {
        add_step<0, kPanels>(inputs, at, weights + at * kStepBytes, stride,
                             [&](int panel) { return kKept[hazards[at + panel * stride] & kPairOverflows]; });
      } while (++at < end);
      add_odd_weights(inputs, k, end, weights, hazards, stride, ~kEven);
    }
  }

 private:
  THIMBLE_INLINE static unsigned any_of(const std::uint8_t* hazards, std::ptrdiff_t stride) {
    unsigned bits = 0;
    THIMBLE_UNROLL for (int panel = 0; panel < kPanels; ++panel) bits |= hazards[panel * stride];
    return bits;
  }

  // Of panels [kFirst, kEnd), with only the bits of each word of weights that mask_of(panel) has.
  template <int kFirst, int kEnd, class MaskOf>
  THIMBLE_INLINE void add_step(Inputs& inputs, std::ptrdiff_t k, const std::byte* weights, std::ptrdiff_t stride,
                               const MaskOf& mask_of) {
    Words row[Base::kVectors];
    THIMBLE_UNROLL for (int v = kFirst * kPanelVectors; v < kEnd * kPanelVectors; ++v) {
      row[v] = Base::weights_at(weights, stride, v) & mask_of(v / kPanelVectors);
    }
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      const Words input = spread(inputs[p] + k);
      THIMBLE_UNROLL for (int v = kFirst * kPanelVectors; v < kEnd * kPanelVectors; ++v) {
        add_pairs(this->sums_[p][v], pair_products(input, row[v]));
      }
    }
  }

  template <int kPanelIndex = 0>
  THIMBLE_INLINE void add_odd_weights(Inputs& inputs, std::ptrdiff_t k, std::ptrdiff_t end, const std::byte* weights,
                                      const std::uint8_t* hazards, std::ptrdiff_t stride, std::int32_t odd) {
    static_assert(kPairOverflows == 1 && kHazardSlackBytes >= 32);
    for (std::ptrdiff_t first = k; first < end; first += 32) {
      const auto sixteen_at = [&](std::ptrdiff_t at) -> std::uint64_t {
        return _mm_movemask_epi8(_mm_slli_epi16(load<__m128i>(hazards + kPanelIndex * stride + at), 7));
      };
      std::uint64_t steps = sixteen_at(first) | sixteen_at(first + 16) << 16;
      if (end - first < 32) steps &= (std::uint64_t{1} << (end - first)) - 1;
      for (; steps != 0; steps &= steps - 1) {
        const std::ptrdiff_t at = first + __builtin_ctzll(steps);
        add_step<kPanelIndex, kPanelIndex + 1>(inputs, at, weights + at * kStepBytes, stride, [&](int) { return odd; });
      }
    }
    if constexpr (kPanelIndex + 1 < kPanels)
      add_odd_weights<kPanelIndex + 1>(inputs, k, end, weights, hazards, stride, odd);
  }

  THIMBLE_INLINE void add_two_steps(Inputs& inputs, std::ptrdiff_t k, const std::byte* weights, std::ptrdiff_t stride) {
    Words rows[2][Base::kVectors];
    THIMBLE_UNROLL for (int v = 0; v < Base::kVectors; ++v) {
      rows[0][v] = Base::weights_at(weights, stride, v);
      rows[1][v] = Base::weights_at(weights + kStepBytes, stride, v);
    }
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      const Words first = spread(inputs[p] + k);
      const Words second = spread(inputs[p] + k + 1);
      THIMBLE_UNROLL for (int v = 0; v < Base::kVectors; ++v) {
        add_pairs(this->sums_[p][v], pair_products(first, rows[0][v]) + pair_products(second, rows[1][v]));
      }
    }
  }
};

template <int kPixels, int kPanels>
using RoomySums = PairedSums<true, kPixels, kPanels>;
template <int kPixels, int kPanels>
using TightSums = PairedSums<false, kPixels, kPanels>;

// The two ways are two functions, which leaves each of them more general registers.
template <int kTilePixels, int kTilePanels>
constexpr DotKernel paired_kernel(double instructions_per_step) {
  const auto multiply = [](const Tile* tiles, int count, const DotPanels& panels, Target sums) {
    unsigned summary = 0;
    for (int panel = 0; panel < panels.count; ++panel)
      summary |= hazards_of(panels)[panel * panels.stride_bytes + panels.steps];
    constexpr auto kRoomy = TileWalk<RoomySums, kTilePixels, kTilePanels>::kernel(0).multiply;
    constexpr auto kTight = TileWalk<TightSums, kTilePixels, kTilePanels>::kernel(0).multiply;
    (summary == 0 ? kRoomy : kTight)(tiles, count, panels, sums);
  };
  return {kTilePixels, kTilePanels, instructions_per_step, multiply};
}

}  // namespace
}  // namespace thimble::kernels
