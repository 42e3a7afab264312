#include "program/lower/functions.h"

#include <algorithm>
#include <limits>

namespace thimble::program {
namespace {

using KernelFunction = kernels::Function;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kMostTableEntries = 256;
constexpr std::size_t kMostTableNodes = 16;

std::optional<float> scalar_operand(const graph::Graph& graph, graph::TensorId id, std::optional<float> absent) {
  if (id == graph::kNone) return absent;
  const std::optional<std::vector<float>> values = constant_floats(graph, id, 1);
  return values ? std::optional(values->front()) : std::nullopt;
}

// Gathers the nodes whose values follow from the level of one quantised tensor alone, into the formula of a table.
class Tabulation {
 public:
  Tabulation(const Builder& builder, const graph::Node& quantize, kernels::Unary levels)
      : builder_(builder), look_up_{levels}, nodes_{&quantize} {
    look_up_.levels.function = KernelFunction::look_up;
  }

  // Takes in one more reader of the tensors so far, if its value follows from theirs.
  bool grow() {
    if (nodes_.size() == kMostTableNodes) return false;
    for (const graph::Node* node : nodes_) {
      for (const graph::Node* reader : builder_.uses().readers(node->outputs[0])) {
        if (contains(reader) || builder_.is_skipped(*reader)) continue;
        if (const std::optional<LookUp::Step> step = step_for(*reader)) {
          look_up_.formula.push_back(*step);
          nodes_.push_back(reader);
          return true;
        }
      }
    }
    return false;
  }

  // Whether the last tensor is the only one that is needed outside.
  bool is_closed() const {
    return std::all_of(nodes_.begin(), nodes_.end() - 1, [&](const graph::Node* node) {
      const graph::TensorId id = node->outputs[0];
      return !builder_.uses().is_output(id) &&
             std::ranges::all_of(builder_.uses().readers(id),
                                 [&](const graph::Node* reader) { return contains(reader); });
    });
  }

  Function function() const { return {look_up_, nodes_}; }

 private:
  bool contains(const graph::Node* node) const { return std::ranges::find(nodes_, node) != nodes_.end(); }

  std::optional<LookUp::Operand> operand_for(graph::TensorId id) const {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (nodes_[index]->outputs[0] == id) return LookUp::Operand{.value = static_cast<int>(index)};
    }
    const std::optional<float> scalar = scalar_operand(builder_.graph(), id, std::nullopt);
    return scalar ? std::optional(LookUp::Operand{.constant = *scalar}) : std::nullopt;
  }

  std::optional<LookUp::Step> step_for(const graph::Node& node) const {
    if (builder_.shape_of(node.outputs[0]) != builder_.shape_of(nodes_[0]->outputs[0])) return std::nullopt;
    const std::optional<LookUp::Operand> left = operand_for(node.input(0));
    if (!left) return std::nullopt;
    if (const std::optional<kernels::Unary> unary = unary_of(builder_.graph(), node)) {
      return LookUp::Step{.unary = *unary, .left = *left};
    }
    const std::optional<kernels::Binary> binary = binary_of(node);
    const std::optional<LookUp::Operand> right = binary ? operand_for(node.input(1)) : std::nullopt;
    if (!right) return std::nullopt;
    return LookUp::Step{.binary = binary, .left = *left, .right = *right};
  }

  const Builder& builder_;
  LookUp look_up_;
  std::vector<const graph::Node*> nodes_;  // The one that makes each of the formula's values.
};

// The Mul that alone reads the output of `gate`, if its other operand is `input`.
const graph::Node* product_with(const Builder& builder, const graph::Node& gate, graph::TensorId input) {
  const graph::Node* product = builder.uses().only_reader(gate.outputs[0]);
  const bool matches = product != nullptr && product->op == "Mul" && !builder.is_skipped(*product) &&
                       std::ranges::count(product->inputs, input) == 1;
  return matches ? product : nullptr;
}

}  // namespace

std::optional<kernels::Unary> unary_of(const graph::Graph& graph, const graph::Node& node) {
  const std::string& op = node.op;
  if (const std::optional<ops::UnaryFunction> function = ops::UnaryFunction::of(node)) return function->simd_form();
  if (op == "Clip") {
    const std::optional<float> low = scalar_operand(graph, node.input(1), -kInfinity);
    const std::optional<float> high = scalar_operand(graph, node.input(2), kInfinity);
    if (low && high) return {{KernelFunction::clamp, *low, *high}};
  }
  if (op == "FakeQuantize") {
    const std::int64_t zero_point = node.integer("zero_point", 0);
    return {{KernelFunction::quantize, static_cast<float>(node.integer("min", 0) - zero_point),
             static_cast<float>(node.integer("max", 255) - zero_point), node.real("scale", 1)}};
  }
  return std::nullopt;
}

std::optional<kernels::Binary> binary_of(const graph::Node& node) {
  if (node.inputs.size() != 2) return std::nullopt;
  if (node.op == "Add" || node.op == "Sum") return kernels::Binary::add;
  if (node.op == "Sub") return kernels::Binary::subtract;
  if (node.op == "Mul") return kernels::Binary::multiply;
  if (node.op == "Div") return kernels::Binary::divide;
  if (node.op == "Min") return kernels::Binary::minimum;
  if (node.op == "Max") return kernels::Binary::maximum;
  if (node.op == "PRelu") return kernels::Binary::prelu;
  return std::nullopt;
}

Function function_from(const Builder& builder, const graph::Node& node, const kernels::Unary& first) {
  Function longest{Apply{first}, {&node}};
  if (first.function == KernelFunction::sigmoid) {
    if (const graph::Node* product = product_with(builder, node, node.input(0))) {
      return {Apply{{KernelFunction::silu}}, {&node, product}};
    }
  }
  if (first.function == KernelFunction::quantize && first.b - first.a < kMostTableEntries) {
    for (Tabulation tabulation(builder, node, first); tabulation.grow();) {
      if (tabulation.is_closed()) longest = tabulation.function();
    }
  }
  return longest;
}

std::optional<Function> general_function_from(const Builder& builder, const graph::Node& node) {
  if (node.op == "Pow" && builder.shape_of(node.outputs[0]) == builder.shape_of(node.input(0))) {
    const std::optional<float> exponent = scalar_operand(builder.graph(), node.input(1), std::nullopt);
    if (exponent) return Function{ApplyGeneral{ops::UnaryFunction::power(*exponent)}, {&node}};
  }
  const std::optional<ops::UnaryFunction> function = ops::UnaryFunction::of(node);
  if (!function || !builder.can_view(node.outputs[0])) return std::nullopt;
  // Before opset 18, Mish is spelt out.
  const graph::Node* next = builder.uses().only_reader(node.outputs[0]);
  if (node.op == "Softplus" && next != nullptr && next->op == "Tanh") {
    if (const graph::Node* product = product_with(builder, *next, node.input(0))) {
      return Function{ApplyGeneral{{ops::Op::Mish}}, {&node, next, product}};
    }
  }
  return Function{ApplyGeneral{*function}, {&node}};
}

}  // namespace thimble::program
