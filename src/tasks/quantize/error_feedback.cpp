#include "tasks/quantize/error_feedback.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/check.h"

namespace thimble::tasks::quantizer {
namespace {

// Inputs that never varied have no say, and are rounded to the nearest level.
constexpr float kLeastVariance = 1e-6F;
// So many rows of the factor are made together, so that the rows above them are fetched once.
constexpr std::size_t kRowsPerPanel = 16;

void subtract_scaled(float* __restrict out, const float* __restrict in, float scale, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) out[i] -= scale * in[i];
}

// Several sums, because the compiler may not reorder one.
float dot(const float* a, const float* b, std::size_t count) {
  std::array<float, 16> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= count; i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < count; ++i) sums[0] += a[i] * b[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

// In place, on the upper triangle. In exact arithmetic no pivot is below `least_pivot`.
void factorise(float* matrix, std::size_t size, float least_pivot) {
  const auto eliminate = [&](std::size_t row, std::size_t above) {
    subtract_scaled(matrix + row * size + row, matrix + above * size + row, matrix[above * size + row], size - row);
  };
  for (std::size_t first = 0; first < size; first += kRowsPerPanel) {
    const std::size_t end = std::min(first + kRowsPerPanel, size);
    for (std::size_t above = 0; above < first; ++above) {
      for (std::size_t row = first; row < end; ++row) eliminate(row, above);
    }
    for (std::size_t row = first; row < end; ++row) {
      for (std::size_t above = first; above < row; ++above) eliminate(row, above);
      float* own = matrix + row * size;
      own[row] = std::max(own[row], least_pivot);
      const float root = std::sqrt(own[row]);
      for (std::size_t i = row; i < size; ++i) own[i] /= root;
    }
  }
}

}  // namespace

ErrorFeedback::ErrorFeedback(std::span<const float> covariance, int size, float noise, float damping)
    : size_(size), noise_(noise), order_(size), factor_(covariance.size()) {
  THIMBLE_CHECK(size > 0 && covariance.size() == size_ * size_);
  const auto variance = [&](int i) { return covariance[i * (size_ + 1)]; };
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, variance);
  float total = 0;
  for (const int i : order_) total += variance(i);
  const float added = noise + std::max(damping * total / static_cast<float>(size), kLeastVariance);
  for (std::size_t row = 0; row < size_; ++row) {
    for (std::size_t i = row; i < size_; ++i) factor_[row * size_ + i] = covariance[order_[row] * size_ + order_[i]];
    factor_[row * (size_ + 1)] += added;
  }
  factorise(factor_.data(), size_, added);
}

void ErrorFeedback::round(std::span<const float> weights, int top, std::span<std::int8_t> levels) const {
  THIMBLE_CHECK(weights.size() == size_ && levels.size() == size_ && top <= INT8_MAX);
  // With noise the error is |R e' - t|^2 and a constant, where R' t = noise * weights.
  std::vector<float> targets(size_);
  for (std::size_t k = 0; k < size_; ++k) targets[k] = noise_ * weights[order_[k]];
  for (std::size_t k = 0; k < size_; ++k) {
    const float* diagonal = &factor_[k * (size_ + 1)];
    targets[k] /= *diagonal;
    subtract_scaled(targets.data() + k + 1, diagonal + 1, targets[k], size_ - k - 1);
  }
  std::vector<float> errors(size_);
  for (std::size_t k = size_; k-- > 0;) {
    const float* diagonal = &factor_[k * (size_ + 1)];
    const float weight = weights[order_[k]];
    const float wanted = weight + (dot(diagonal + 1, errors.data() + k + 1, size_ - k - 1) - targets[k]) / *diagonal;
    const float level = std::nearbyint(std::clamp(wanted, static_cast<float>(-top), static_cast<float>(top)));
    errors[k] = weight - level;
    levels[order_[k]] = static_cast<std::int8_t>(level);
  }
}

}  // namespace thimble::tasks::quantizer
