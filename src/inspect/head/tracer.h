// Computes single elements of a head's output from made-up logits. Exporters spell the same decoding in many ways;
// evaluating it tells what it does however it is spelt, and never needs a whole tensor.
#pragma once

#include <cstdint>
#include <vector>

#include "inspect/head/elements.h"

namespace thimble::inspect {

class Tracer {
 public:
  // All 0; each its own, between -3 and 3; all 3; and all so far out that any sigmoid is 0 or 1.
  enum class Logits { zero, scattered, raised, lowest, highest };

  explicit Tracer(const graph::Graph& graph);
  virtual ~Tracer() = default;

  const graph::Graph& graph() const { return finder_.graph(); }
  ElementFinder& finder() { return finder_; }

  // True for the result of a 1x1 convolution, directly or through one FakeQuantize. Tracing stops at these tensors.
  bool holds_logits(graph::TensorId id) const { return holds_logits_[static_cast<std::size_t>(id)]; }

  // The made-up value of a logit.
  static double logit(Element element, Logits logits);

  // Not a number if the element depends on more than logits, constants and the operators that decoding uses.
  // Quantisation counts as exact.
  double value(Element element, Logits logits);

  // The first logit that the last value depended on. Its tensor is kNone if there was none.
  Element first_logit() const { return first_logit_; }
  // The same for this element, and none if it has no value.
  Element logit_behind(Element element);

  // Whether any value so far passed through quantisation.
  bool met_rounding() const { return met_rounding_; }

 protected:
  // Stops at the tensors that `holds_logits` marks.
  Tracer(const graph::Graph& graph, std::vector<bool> holds_logits);

  virtual bool follows(DataType type) const { return type == DataType::float32; }
  // An element that is no copy of another. `node` is null for an input of the graph.
  virtual double compute(const graph::Node* node, Element element, int depth);
  double evaluate(Element element, int depth);
  // The element of an elementwise node's input that `element` is made from.
  double operand(const graph::Node& node, std::size_t which, Element element, int depth);

 private:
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
  Element first_logit_;
  Element last_softmax_;  // The first element of the lane whose sum is `last_softmax_sum_`.
  double last_softmax_sum_ = 0;
};

}  // namespace thimble::inspect
