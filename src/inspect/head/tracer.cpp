#include "inspect/head/tracer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/ranks.h"
#include "inspect/dense_head.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Node;
using graph::Shape;
using graph::TensorId;

// Far beyond any real head; they bound the stack and the time that other graphs can take.
constexpr int kMaxDepth = 48;
constexpr int kMaxSteps = 50'000;

// YOLOv8 takes the mean bin of a softmax with a convolution, which is part of its decoding.
bool reads_a_softmax(const ElementFinder& finder, const Node& conv) {
  const Node* node = finder.producer(conv.input(0));
  while (node != nullptr && only_moves(finder.graph(), *node)) node = finder.producer(node->input(0));
  return node != nullptr && node->op == "Softmax";
}

}  // namespace

Tracer::Tracer(const Graph& graph) : finder_(graph, constants_), holds_logits_(graph.tensors.size()) {
  for (const Node& node : graph.nodes) {
    const Node* conv = node.op == "FakeQuantize" ? finder_.producer(node.input(0)) : &node;
    if (conv != nullptr && is_pointwise_conv(graph, *conv) && !reads_a_softmax(finder_, *conv)) {
      holds_logits_[static_cast<std::size_t>(node.outputs[0])] = true;
    }
  }
}

Tracer::Tracer(const Graph& graph, std::vector<bool> holds_logits)
    : finder_(graph, constants_), holds_logits_(std::move(holds_logits)) {}

double Tracer::logit(Element element, Logits logits) {
  constexpr double kSaturating = 200;  // Its exponential can still be squared.
  if (logits == Logits::zero) return 0;
  if (logits == Logits::raised) return 3;
  if (logits != Logits::scattered) return logits == Logits::highest ? kSaturating : -kSaturating;
  std::uint64_t bits = static_cast<std::uint64_t>(element.index) + (static_cast<std::uint64_t>(element.tensor) << 40);
  for (int round = 0; round < 3; ++round) bits = (bits ^ (bits >> 29)) * 0x9E3779B97F4A7C15U + 1;
  return static_cast<double>(bits >> 11) * 0x1p-53 * 6 - 3;
}

double Tracer::value(Element element, Logits logits) {
  logits_ = logits;
  steps_left_ = kMaxSteps;
  first_logit_ = {};
  last_softmax_ = {};
  return evaluate(element, 0);
}

Element Tracer::logit_behind(Element element) {
  return std::isnan(value(element, Logits::zero)) ? Element() : first_logit_;
}

double Tracer::evaluate(Element element, int depth) {
  while (--steps_left_ > 0 && depth < kMaxDepth) {
    if (holds_logits(element.tensor)) {
      if (first_logit_.tensor == kNone) first_logit_ = element;
      return logit(element, logits_);
    }
    const graph::Tensor& tensor = graph().tensor(element.tensor);
    if (tensor.constant) return finder_.constant(element);
    const Node* node = finder_.producer(element.tensor);
    if (tensor.shape_is_bound || !follows(tensor.type)) break;
    const std::optional<Element> source = finder_.source(element);
    if (!source) {
      const double result = compute(node, element, depth + 1);
      if (std::isnan(result)) break;
      return result;
    }
    met_rounding_ = met_rounding_ || is_rounding(*node);
    element = *source;
  }
  steps_left_ = 0;  // One unknown operand settles it, so the others are not evaluated.
  return kUnknown;
}

double Tracer::operand(const Node& node, std::size_t which, Element element, int depth) {
  const Position position = position_of(element.index, graph().tensor(element.tensor).shape);
  return evaluate({node.input(which), index_of(position, graph().tensor(node.input(which)).shape)}, depth);
}

double Tracer::compute(const Node* node, Element element, int depth) {
  if (node == nullptr) return kUnknown;
  const std::string_view op = node->op;
  if (op == "Softmax") return softmax(*node, element, depth);
  if (op == "Conv" || op == "MatMul") return weighted_sum(*node, element, depth);
  if (op == "ReduceSum") return reduce_sum(*node, element, depth);

  const auto in = [&](std::size_t which) { return operand(*node, which, element, depth); };
  if (op == "Sigmoid") return 1 / (1 + std::exp(-in(0)));
  if (op == "Exp") return std::exp(in(0));
  if (op == "Cos") return std::cos(in(0));
  if (op == "Sin") return std::sin(in(0));
  if (op == "Neg") return -in(0);
  if (!graph::is_one_of(op, "Add Sub Mul Div Pow")) return kUnknown;
  const double first = in(0);  // Before the second, since the first logit is noted.
  const double second = in(1);
  if (op == "Add") return first + second;
  if (op == "Sub") return first - second;
  if (op == "Mul") return first * second;
  return op == "Div" ? first / second : std::pow(first, second);
}

double Tracer::softmax(const Node& node, Element element, int depth) {
  const Shape& shape = graph().tensor(element.tensor).shape;
  const int axis = axis_of(node.integer("axis", -1), shape);
  Position position = position_of(element.index, shape);
  position[axis] = 0;
  const Element lane{element.tensor, index_of(position, shape)};
  if (lane != last_softmax_) {
    double sum = 0;
    for (; position[axis] < shape[axis] && steps_left_ > 0; ++position[axis]) {
      sum += std::exp(evaluate({node.input(0), index_of(position, shape)}, depth));
    }
    last_softmax_ = lane;
    last_softmax_sum_ = sum;
  }
  const double sum = last_softmax_sum_;
  return std::exp(evaluate({node.input(0), element.index}, depth)) / sum;
}

// A 1x1 Conv, or a MatMul by a vector or matrix.
double Tracer::weighted_sum(const Node& node, Element element, int depth) {
  const Shape& input = graph().tensor(node.input(0)).shape;
  const Shape& weights = graph().tensor(node.input(1)).shape;
  const bool is_conv = node.op == "Conv";
  if (is_conv ? !is_pointwise_conv(graph(), node) : weights.rank() > 2) return kUnknown;

  const std::int64_t terms = is_conv ? weights[1] : weights[0];
  const std::int64_t outputs = weights.element_count() / std::max<std::int64_t>(terms, 1);
  const std::int64_t inner = is_conv ? input[2] * input[3] : 1;
  if (terms == 0) return kUnknown;
  const std::int64_t output = element.index / inner % outputs;
  const std::int64_t first = element.index / inner / outputs * terms * inner + element.index % inner;
  double sum = node.input(2) != kNone ? evaluate({node.input(2), output}, depth) : 0;
  for (std::int64_t term = 0; term < terms && steps_left_ > 0; ++term) {
    const std::int64_t weight = is_conv ? output * terms + term : term * outputs + output;
    sum += evaluate({node.input(0), first + term * inner}, depth) * evaluate({node.input(1), weight}, depth);
  }
  return sum;
}

double Tracer::reduce_sum(const Node& node, Element element, int depth) {
  const TensorId axes = node.input(1);
  if (axes == kNone || !graph().tensor(axes).constant || graph().tensor(axes).shape.element_count() != 1) {
    return kUnknown;
  }
  const Shape& input = graph().tensor(node.input(0)).shape;
  const int axis = axis_of(static_cast<std::int64_t>(finder_.constant({axes, 0})), input);
  Shape reduced = input;
  reduced[axis] = 1;
  double sum = 0;
  for (Position at = position_of(element.index, reduced); at[axis] < input[axis] && steps_left_ > 0; ++at[axis]) {
    sum += evaluate({node.input(0), index_of(at, input)}, depth);
  }
  return sum;
}

}  // namespace thimble::inspect
