#include "cuda/twin_block.h"

#include "cuda/twin.h"

namespace thimble::cuda::twin {
namespace {

const std::vector<float> kHalves = [] {
  std::vector<float> values(1 << 16);
  for (std::size_t bits = 0; bits < values.size(); ++bits) values[bits] = float16_to_float(bits);
  return values;
}();

}  // namespace

Order::Order(std::int64_t count) : count_(count) {
  static std::uint64_t state = 0;
  if (!controls().shuffles) return;
  state = state * 6364136223846793005U + 1442695040888963407U;
  lane_mask_ = static_cast<int>(state >> 59);
  first_ = static_cast<std::int64_t>(state >> 20) % count_;
  step_ = static_cast<std::int64_t>(state >> 32) % count_;
  while (std::gcd(step_, count_) != 1) ++step_;
}

void multiply_fragments(const std::array<Fragments, kLanes>& lanes) {
  float a[16][16];
  float b[16][8];
  const float* halves = kHalves.data();
  for (int lane = 0; lane < kLanes; ++lane) {
    const int row = lane / 4;
    const int k = 2 * (lane % 4);
    for (int i = 0; i < 4; ++i) {
      a[row + i % 2 * 8][k + i / 2 * 8] = halves[lanes[lane].a[i] & 0xffff];
      a[row + i % 2 * 8][k + i / 2 * 8 + 1] = halves[lanes[lane].a[i] >> 16];
    }
    for (int i = 0; i < 2; ++i) {
      b[k + 8 * i][row] = halves[lanes[lane].b[i] & 0xffff];
      b[k + 8 * i + 1][row] = halves[lanes[lane].b[i] >> 16];
    }
  }
  // A lane holds two neighbouring sums of each of two rows.
  for (int row = 0; row < 8; ++row) {
    float sums[2][8] = {};
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) {
        sums[0][column] += a[row][k] * b[k][column];
        sums[1][column] += a[row + 8][k] * b[k][column];
      }
    }
    for (int column = 0; column < 8; ++column) {
      lanes[4 * row + column / 2].upper[column % 2] += sums[0][column];
      lanes[4 * row + column / 2].lower[column % 2] += sums[1][column];
    }
  }
}

}  // namespace thimble::cuda::twin
