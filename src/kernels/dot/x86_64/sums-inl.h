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
//   two steps fit in 16 bits    5 instructions for the two    nearly all steps of 7-bit weights
//   one step fits               3 instructions                most steps of 8-bit weights
//   a pair could overflow       6 instructions                the even weights, and then the odd ones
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
  const Shorts ones = Shorts{} + 1;
#if defined(__AVX512BW__)
  asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(_mm512_madd_epi16(__m512i(pairs), __m512i(ones))));
#elif defined(__AVX2__)
  asm("vpaddd %1, %0, %0" : "+x"(sums) : "x"(_mm256_madd_epi16(__m256i(pairs), __m256i(ones))));
#else
  asm("paddd %1, %0" : "+x"(sums) : "x"(_mm_madd_epi16(__m128i(pairs), __m128i(ones))));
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

template <int kPixels, int kPanels>
class PairedSums : public SumsInRegisters<kPixels, kPanels, true> {
  using Base = SumsInRegisters<kPixels, kPanels, true>;
  using Inputs = const float* const[kPixels];

 public:
  using Base::Base;

  THIMBLE_INLINE void add_run(Inputs& inputs, std::ptrdiff_t k, std::ptrdiff_t end, std::ptrdiff_t step) {
    const std::byte* weights = this->panels_.weights + step * kStepBytes;
    const std::ptrdiff_t stride = this->panels_.stride_bytes;
    const std::uint8_t* hazards = hazards_of(this->panels_) + (step - k);
    do {
      for (; k + 1 < end && (any_of(hazards + k, stride) & kTwoStepsOverflow) == 0; k += 2, weights += 2 * kStepBytes) {
        add_two_steps(inputs, k, weights, stride);
      }
      if (k == end) return;
      THIMBLE_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
        constexpr std::int32_t kEvenBytes = 0x00ff00ff;
        Words row[kPanelVectors];
        THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) row[v] =
            Base::weights_at(weights + panel * stride, 0, v);
        if ((hazards[k + panel * stride] & kPairOverflows) != 0) [[unlikely]] {
          Words odd[kPanelVectors];
          THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
            odd[v] = row[v] & ~kEvenBytes;
            row[v] &= kEvenBytes;
          }
          add_step(inputs, k, panel, odd);
          // Or GCC would keep every pixel's input in a register for the second half, and spill the sums instead.
          asm volatile("" : "+r"(k));
        }
        add_step(inputs, k, panel, row);
      }
      weights += kStepBytes;
    } while (++k < end);
  }

 private:
  THIMBLE_INLINE static unsigned any_of(const std::uint8_t* hazards, std::ptrdiff_t stride) {
    unsigned bits = 0;
    THIMBLE_UNROLL for (int panel = 0; panel < kPanels; ++panel) bits |= hazards[panel * stride];
    return bits;
  }

  THIMBLE_INLINE void add_step(Inputs& inputs, std::ptrdiff_t k, int panel, const Words (&row)[kPanelVectors]) {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      const Words input = spread(inputs[p] + k);
      THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        add_pairs(this->sums_[p][panel * kPanelVectors + v], pair_products(input, row[v]));
      }
    }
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

}  // namespace
}  // namespace thimble::kernels
