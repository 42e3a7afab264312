// Computes single elements of a head's output from made-up logits. Exporters spell the same decoding in many ways;
// evaluating it tells what it does however it is spelt, and never needs a whole tensor.
#pragma once

#include <cstdint>
#include <vector>

#include "inspect/head/elements.h"

namespace thimble::inspect {

class Tracer {
 public:
  enum class Logits { zero, scattered };

  explicit Tracer(const graph::Graph& graph);

  const graph::Graph& graph() const { return finder_.graph(); }
  ElementFinder& finder() { return finder_; }

  // True for the result of a 1x1 convolution as HeadLevel describes it. Tracing stops at these tensors.
  bool holds_logits(graph::TensorId id) const { return holds_logits_[static_cast<std::size_t>(id)]; }

  // The made-up value of a logit: 0, or a number between -3 and 3 that differs from those of the other logits.
  static double logit(Element element, Logits logits);

  // Not a number if the element depends on more than logits, constants and the operators that decoding uses.
  // Quantisation counts as exact.
  double value(Element element, Logits logits);

  // The first tensor of logits that the element depends on, or kNone.
  graph::TensorId logits_behind(Element element);

  // Whether any value so far passed through quantisation.
  bool met_rounding() const { return met_rounding_; }

 private:
  double evaluate(Element element, int depth);
  double compute(const graph::Node& node, Element element, int depth);
  double softmax(const graph::Node& node, Element element, int depth);
  double weighted_sum(const graph::Node& node, Element element, int depth);
  double reduce_sum(const graph::Node& node, Element element, int depth);

  ConstantReader constants_;
  ElementFinder finder_;
  std::vector<bool> holds_logits_;
  bool met_rounding_ = false;

  // These last for one call of value().
  Logits logits_ = Logits::zero;
  int steps_left_ = 0;
  graph::TensorId first_logits_ = graph::kNone;
  Element last_softmax_;  // The first element of the lane whose sum is `last_softmax_sum_`.
  double last_softmax_sum_ = 0;
};

}  // namespace thimble::inspect
