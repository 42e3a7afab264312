// float16 on ARMv8.2, with eight multiply-adds to an instruction.
//
// float16 has 11 bits, so a sum of thousands of products would lose the later ones. Each stretch of 64 inputs is summed
// in float16, and then added to a float32 sum in the output. Stretches are counted in steps of the weights, so they end
// at the same inputs however a pixel's window is cut into runs.
#include <arm_neon.h>

#include "kernels/dot/tiles-inl.h"

namespace thimble::kernels {
namespace {

constexpr int kStretchSteps = 32;
constexpr int kVectorBytes = 16;
constexpr int kPanelVectors = 2;

template <int kPixels, int kPanels>
class Sums {
  static_assert(kPanels == 1);

 public:
  THIMBLE_INLINE Sums(const DotPanels& panels, Target out) : weights_(panels.weights), steps_(panels.steps), out_(out) {
    clear();
  }

  THIMBLE_INLINE void add_run(const float* const (&inputs)[kPixels], std::ptrdiff_t k, std::ptrdiff_t end,
                              std::ptrdiff_t step) {
    do {
      const std::ptrdiff_t room = kStretchSteps - step % kStretchSteps;
      const std::ptrdiff_t stop = end - k < room ? end : k + room;
      step += stop - k;
      float16x8_t words[kPixels];
      for (; k + 4 <= stop; k += 4) {
        THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) words[p] = load<float16x8_t>(inputs[p] + k);
        add_inputs<8>(words);
      }
      for (; k < stop; ++k) {
        THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) words[p] = vreinterpretq_f16_f32(vld1q_dup_f32(inputs[p] + k));
        add_inputs<2>(words);
      }
      if (step % kStretchSteps == 0 || step == steps_) end_stretch(step <= kStretchSteps);
    } while (k < end);
  }

  // The last stretch has done it.
  THIMBLE_INLINE void store() const {}

 private:
  THIMBLE_INLINE void clear() {
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
      THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) sums_[p][v] = vreinterpretq_f16_u16(vdupq_n_u16(0));
    }
  }

  template <int kInputs, int kInput = 0>
  THIMBLE_INLINE void add_inputs(const float16x8_t (&words)[kPixels]) {
    float16x8_t row[kPanelVectors];
    THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) row[v] = load<float16x8_t>(weights_ + v * kVectorBytes);
    weights_ += kPanelVectors * kVectorBytes;
    THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p) {
        // "x" is one of the first 16 registers, which are all that this form can take a lane of.
        asm("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sums_[p][v]) : "w"(row[v]), "x"(words[p]), "i"(kInput));
      }
    }
    if constexpr (kInput + 1 < kInputs) add_inputs<kInputs, kInput + 1>(words);
  }

  THIMBLE_INLINE void end_stretch(bool is_first) {
    float* out = out_.data;
    THIMBLE_UNROLL for (int p = 0; p < kPixels; ++p, out += out_.stride) {
      THIMBLE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        float32x4_t low = vcvt_f32_f16(vget_low_f16(sums_[p][v]));
        float32x4_t high = vcvt_high_f32_f16(sums_[p][v]);
        if (!is_first) {
          low += vld1q_f32(out + 8 * v);
          high += vld1q_f32(out + 8 * v + 4);
        }
        vst1q_f32(out + 8 * v, low);
        vst1q_f32(out + 8 * v + 4, high);
      }
    }
    clear();
  }

  const std::byte* weights_;  // Of the next input.
  const int steps_;
  const Target out_;
  float16x8_t sums_[kPixels][kPanelVectors];
};

}  // namespace

constinit const DotKernel kNeonFloat16 = TileWalk<Sums, 8, 1>::kernel(4);

}  // namespace thimble::kernels
