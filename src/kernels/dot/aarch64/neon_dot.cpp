// Bytes on ARMv8.2, as in the Raspberry Pi 5 and Jetson Orin. sdot multiplies a vector of weights by any one word of a
// register, so one load of a pixel serves four steps. 20 sums, 5 inputs and 4 vectors of weights take 29 registers.
#include "kernels/dot/aarch64/signed_bytes-inl.h"

namespace thimble::kernels {
namespace {

template <int kPixels, int kPanels>
class Sums {
  static_assert(kPanels == 1);

 public:
  THIMBLE_INLINE Sums(const DotPanels& panels, Target out) : weights_(panels.weights), out_(out) {
    THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      const int32x4_t first = first_sums(panels, v);
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) sums_[p][v] = first;
    }
  }

  THIMBLE_INLINE void add_run(const float* const (&inputs)[kPixels], std::ptrdiff_t k, std::ptrdiff_t end,
                              std::ptrdiff_t /*step*/) {
    int8x16_t words[kPixels];
    for (; k + 4 <= end; k += 4) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) words[p] = signed_bytes(load<uint8x16_t>(inputs[p] + k));
      add_steps<4>(words);
    }
    for (; k < end; ++k) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) words[p] = signed_bytes(spread(inputs[p] + k));
      add_steps<1>(words);
    }
  }

  THIMBLE_INLINE void store() const {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v)
          store_to(out_.data + p * out_.stride + v * kLanes, sums_[p][v]);
    }
  }

 private:
  template <int kSteps, int kStep = 0>
  THIMBLE_INLINE void add_steps(const int8x16_t (&words)[kPixels]) {
    int8x16_t row[kPanelVectors];
    THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) row[v] = load<int8x16_t>(weights_ + v * kVectorBytes);
    weights_ += kStepBytes;
    THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        asm("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sums_[p][v]) : "w"(row[v]), "w"(words[p]), "i"(kStep));
      }
    }
    if constexpr (kStep + 1 < kSteps) add_steps<kSteps, kStep + 1>(words);
  }

  const std::byte* weights_;  // Of the next step.
  const Target out_;
  int32x4_t sums_[kPixels][kPanelVectors];
};

}  // namespace

constinit const DotKernel kNeonDotBytes = TileWalk<Sums, 5, 1>::kernel(4);

}  // namespace thimble::kernels
