// Bytes on ARMv8.0, as in the Raspberry Pi 3 and 4, which has no dot product. A product of two signed bytes takes 15
// bits, so those of two steps are added in 16, and then neighbouring lanes are added to sums of 32:
//
//   smull   8 products of the first step
//   smlal   + 8 of the second
//   sadalp  pairs of those, added to 4 sums
//
// Each output thus has two sums, which are added when the tile is done. Only (-128)^2 twice would overflow, and a step
// that has a weight of -128 goes alone.
#include "kernels/dot/aarch64/signed_bytes-inl.h"

namespace thimble::kernels {
namespace {

template <int kPixels, int kPanels>
class Sums {
  static_assert(kPanels == 1);

 public:
  THIMBLE_INLINE Sums(const DotPanels& panels, Target out) : panels_(panels), out_(out) {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) low_[p][v] = high_[p][v] = vdupq_n_s32(0);
    }
  }

  THIMBLE_INLINE void add_run(const float* const (&inputs)[kPixels], std::ptrdiff_t k, std::ptrdiff_t end,
                              std::ptrdiff_t step) {
    const std::byte* weights = panels_.weights + step * kStepBytes;
    const std::uint8_t* hazards = hazards_of(panels_) + (step - k);
    const auto two_fit = [&] { return __builtin_expect(k + 1 < end && (hazards[k] & kHasLowestWeight) == 0, 1); };
    do {
      if (two_fit()) {
        do {
          add_steps<2>(inputs, k, weights);
          k += 2;
          weights += 2 * kStepBytes;
        } while (two_fit());
        if (k == end) return;
      }
      add_steps<1>(inputs, k, weights);
      weights += kStepBytes;
    } while (++k < end);
  }

  THIMBLE_INLINE void store() const {
    THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      const int32x4_t first = first_sums(panels_, v);
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        store_to(out_.data + p * out_.stride + v * kLanes, vaddq_s32(vpaddq_s32(low_[p][v], high_[p][v]), first));
      }
    }
  }

 private:
  struct Products {
    int16x8_t low[kPixels];
    int16x8_t high[kPixels];
  };

  THIMBLE_INLINE static int8x16_t load_weights(const std::byte* weights) {
    int8x16_t row;
    asm volatile("ldr %q0, %1" : "=w"(row) : "m"(*reinterpret_cast<const std::byte(*)[kVectorBytes]>(weights)));
    return row;
  }

  THIMBLE_INLINE void add_products(int v, const Products& products) {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      asm volatile("sadalp %0.4s, %1.8h" : "+w"(low_[p][v]) : "w"(products.low[p]));
      asm volatile("sadalp %0.4s, %1.8h" : "+w"(high_[p][v]) : "w"(products.high[p]));
    }
  }

  // In assembly, which fixes the order. A Cortex-A53 waits for each operand, so one vector's products are added between
  // the two halves of the next one's, and weights are loaded as soon as their register is free.
  template <int kSteps>
  THIMBLE_INLINE void add_steps(const float* const (&inputs)[kPixels], std::ptrdiff_t k, const std::byte* weights) {
    uint8x16_t loaded[kSteps][kPixels];
    int8x16_t words[kSteps][kPixels];
    int8x16_t rows[kSteps];
    THIMBLE_UNROLL for (int s = 0; s < kSteps; ++s) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) loaded[s][p] = spread(inputs[p] + k + s);
    }
    THIMBLE_UNROLL for (int s = 0; s < kSteps; ++s) rows[s] = load_weights(weights + s * kStepBytes);
    THIMBLE_UNROLL for (int s = 0; s < kSteps; ++s) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) words[s][p] = signed_bytes(loaded[s][p]);
    }
    Products products[kPanelVectors];
    THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      auto& [low, high] = products[v];
      const std::byte* next = weights + (v + 1) * kVectorBytes;
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(low[p]) : "w"(rows[0]), "w"(words[0][p]));
        asm volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(high[p]) : "w"(rows[0]), "w"(words[0][p]));
      }
      if (v + 1 < kPanelVectors) rows[0] = load_weights(next);
      if (v > 0) add_products(v - 1, products[v - 1]);
      if constexpr (kSteps == 2) {
        THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
          asm volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(low[p]) : "w"(rows[1]), "w"(words[1][p]));
          asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(high[p]) : "w"(rows[1]), "w"(words[1][p]));
        }
        if (v + 1 < kPanelVectors) rows[1] = load_weights(next + kStepBytes);
      }
    }
    add_products(kPanelVectors - 1, products[kPanelVectors - 1]);
  }

  const DotPanels& panels_;
  const Target out_;
  int32x4_t low_[kPixels][kPanelVectors];   // Of a vector's first two outputs,
  int32x4_t high_[kPixels][kPanelVectors];  // and of its last two.
};

}  // namespace

constinit const DotKernel kNeonBytes = TileWalk<Sums, 2, 1>::kernel(12);

}  // namespace thimble::kernels
