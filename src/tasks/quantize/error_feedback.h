// Rounds weights so that their errors cancel in the layer's result. The method is known as GPTQ.
//
// If a filter's weights are off by e, and its inputs have the covariance H, its result is off by a variance of e H e'.
// With the Cholesky factor H = R' R, that is the sum over k of (R[k][k] e[k] + R[k][k+1] e[k+1] + ...) squared. Going
// from the last weight to the first, each is rounded so that its own term comes closest to zero, given the errors
// already made. The inputs that vary most go first, since they have the most others left to make up for them.
//
// For example, two inputs that are always equal, with weights of 0.4 and 0.4, get 0 and 1 instead of 0 and 0.
//
// The inputs are rounded too, which adds noise that a filter passes on in proportion to its weights' squares. That
// noise joins H, and draws weights towards zero in just the directions in which the inputs hold little else.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace thimble::tasks::quantizer {

class ErrorFeedback {
 public:
  // `covariance` is square and symmetric. `noise` is the variance of each input's rounding error. `damping` is the
  // share of the mean variance that every input is assumed to have besides, for what the samples did not show.
  ErrorFeedback(std::span<const float> covariance, int size, float noise, float damping);

  // `weights` are in levels. The results are from -top to top.
  void round(std::span<const float> weights, int top, std::span<std::int8_t> levels) const;

 private:
  std::size_t size_;
  float noise_;
  std::vector<int> order_;     // By rising variance.
  std::vector<float> factor_;  // R, in that order.
};

}  // namespace thimble::tasks::quantizer
