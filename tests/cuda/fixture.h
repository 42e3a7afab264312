// These tests run on whichever Device they are linked with, and hold it to the CPU engine.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "cuda/detectors.h"
#include "cuda/on_device.h"

namespace thimble::testing {

class DeviceTest : public ::testing::Test {
 protected:
  const std::unique_ptr<cuda::Device> opened = cuda::require(cuda::open_device(true));
  cuda::Device& device = *opened;
};

// Rounding may swap two boxes of nearly the same score, so each is looked for among all.
inline void expect_same(std::span<const Detection> found, std::span<const Detection> expected,
                        float score_error = 1e-4F, float pixel_error = 0.05F) {
  ASSERT_EQ(found.size(), expected.size());
  EXPECT_TRUE(std::is_sorted(found.begin(), found.end(), [](auto& a, auto& b) { return a.score > b.score; }));
  for (const Detection& e : expected) {
    const auto matches = [&](const Detection& f) {
      return f.class_index == e.class_index && std::abs(f.score - e.score) <= score_error &&
             std::max({std::abs(f.x1 - e.x1), std::abs(f.y1 - e.y1), std::abs(f.x2 - e.x2), std::abs(f.y2 - e.y2)}) <=
                 pixel_error;
    };
    ASSERT_TRUE(std::any_of(found.begin(), found.end(), matches))
        << "none is class " << e.class_index << " with " << e.score << " at " << e.x1 << ", " << e.y1;
  }
}

}  // namespace thimble::testing
