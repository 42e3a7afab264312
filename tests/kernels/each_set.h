// Runs a test on every kernel set that this CPU supports, with arrays that show any stray access.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "kernels/kernel_set.h"
#include "support/guarded.h"

namespace thimble::kernels {

using testing::Guarded;

inline constexpr double kRoundoff = 0x1p-24;
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Two of the widest vectors and one more float: every tail, alone and after whole vectors.
inline constexpr int kMostChannels = 2 * kPanel + 1;

// Pixels with `gap` unused floats between them, and a guard page right after the last one.
class Pixels {
 public:
  Pixels(Block block, int gap)
      : block_(block), stride_(block.channels + gap), floats_(block.pixels * stride_ - gap, kUnused) {}

  Pixels& randomise(testing::Random& random, float magnitude = 1) {
    for (int p = 0; p < block_.pixels; ++p) {
      for (int c = 0; c < block_.channels; ++c) at(p, c) = random.real(-magnitude, magnitude);
    }
    return *this;
  }

  float& at(std::ptrdiff_t pixel, int channel = 0) const { return floats_[pixel * stride_ + channel]; }
  Source source() const { return {floats_.data(), stride_}; }
  Target target() const { return {floats_.data(), stride_}; }

  // Whether each value is within `tolerance` of expected(pixel, channel), and the gaps are as they were.
  template <class Expected>
  ::testing::AssertionResult holds(const Expected& expected, double tolerance) const {
    for (int i = 0; i < static_cast<int>(floats_.size()); ++i) {
      const int pixel = i / stride_;
      const int channel = i % stride_;
      const double wanted = channel < block_.channels ? expected(pixel, channel) : kUnused;
      if (std::abs(floats_[i] - wanted) <= tolerance) continue;
      return ::testing::AssertionFailure() << "pixel " << pixel << " of " << block_.pixels << ", channel " << channel
                                           << " of " << block_.channels << " is " << floats_[i] << ", not " << wanted;
    }
    return ::testing::AssertionSuccess();
  }

 private:
  static constexpr float kUnused = 1e30F;  // Large enough to spoil any result that it gets into.

  Block block_;
  int stride_;
  Guarded<float> floats_;
};

inline double clamped(double value, const Clamp* clamp) {
  return clamp != nullptr ? std::clamp<double>(value, clamp->low, clamp->high) : value;
}

class EachSet : public ::testing::TestWithParam<const KernelSet*> {
 protected:
  Pixels random_pixels(Block block, int gap = 0, float magnitude = 1) {
    return std::move(Pixels(block, gap).randomise(random_, magnitude));
  }

  // Null half of the time.
  const Clamp* random_clamp() {
    static constexpr Clamp kRange{-0.5F, 0.75F};
    return random_.between(0, 1) == 0 ? nullptr : &kRange;
  }

  const KernelSet& set_ = *GetParam();
  testing::Random random_{1};
};

// A test's name can have no hyphen.
inline std::string name_of_set(const ::testing::TestParamInfo<const KernelSet*>& instance) {
  std::string name = instance.param->name;
  std::ranges::replace(name, '-', '_');
  return name;
}

// Keeps addresses out of the tests' names.
inline void PrintTo(const KernelSet* set, std::ostream* stream) { *stream << set->name; }

}  // namespace thimble::kernels
