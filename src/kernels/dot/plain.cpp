// The dot kernels as their definitions, a pixel and a panel at a time.
#include "base/float16.h"
#include "kernels/dot/tiles-inl.h"

namespace thimble::kernels {
namespace {

template <int kPixels, int kPanels>
class ByteSums {
 public:
  ByteSums(const DotPanels& panels, Target out) : panels_(panels), out_(out) {}

  void add_run(const float* const (&inputs)[1], std::ptrdiff_t k, std::ptrdiff_t end, std::ptrdiff_t step) {
    const auto* weights = reinterpret_cast<const std::int8_t*>(panels_.weights) + step * kStepBytes;
    for (; k < end; ++k) {
      const auto* word = reinterpret_cast<const std::uint8_t*>(inputs[0] + k);
      for (std::int32_t& sum : sums_) {
        for (int i = 0; i < kWordBytes; ++i) sum += (word[i] - panels_.input_zero_point) * *weights++;
      }
    }
  }

  void store() const { __builtin_memcpy(out_.data, sums_, sizeof sums_); }

 private:
  const DotPanels& panels_;
  const Target out_;
  std::int32_t sums_[kPanel] = {};
};

template <int kPixels, int kPanels>
class HalfSums {
 public:
  HalfSums(const DotPanels& panels, Target out) : panels_(panels), out_(out) {}

  void add_run(const float* const (&inputs)[1], std::ptrdiff_t k, std::ptrdiff_t end, std::ptrdiff_t step) {
    for (const std::byte* weights = panels_.weights + step * kStepBytes; k < end; ++k, weights += kStepBytes) {
      for (int i = 0; i < 2; ++i) {
        const float input = value_at(inputs[0] + k, i);
        for (int c = 0; c < kPanel; ++c) {
          sums_[c] += input * value_at(weights, kHalfStorage == Storage::bfloat16 ? 2 * c + i : i * kPanel + c);
        }
      }
    }
  }

  void store() const { __builtin_memcpy(out_.data, sums_, sizeof sums_); }

 private:
  static float value_at(const void* halves, std::ptrdiff_t index) {
    const auto bits = load<std::uint16_t>(static_cast<const std::byte*>(halves) + 2 * index);
    return kHalfStorage == Storage::bfloat16 ? bfloat16_to_float(bits) : float16_to_float(bits);
  }

  const DotPanels& panels_;
  const Target out_;
  float sums_[kPanel] = {};
};

}  // namespace

constinit const DotKernel kPlainBytes = TileWalk<ByteSums, 1, 1>::kernel(64);
constinit const DotKernel kPlainHalves = TileWalk<HalfSums, 1, 1>::kernel(32);

}  // namespace thimble::kernels
