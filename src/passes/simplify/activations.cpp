// Exporters order and group an activation's multiplications as they please, so patterns are matched on products with
// their constant factors gathered.
#include <cmath>
#include <numbers>

#include "passes/simplify/editor.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::Node;
using graph::TensorId;

constexpr int kMaxProductDepth = 3;
constexpr float kGeluCubicCoefficient = 0.044715F;
constexpr float kSqrt2OverPi = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;

// Some exporters write constants with six digits.
bool is_near(std::optional<float> value, float expected) {
  return value && std::abs(*value - expected) <= 1e-5F * std::abs(expected);
}

struct Product {
  float coefficient = 1;
  std::vector<TensorId> factors;

  bool is(float expected, const std::vector<TensorId>& expected_factors) const {
    return is_near(coefficient, expected) && factors == expected_factors;
  }
};

class Matcher {
 public:
  explicit Matcher(const Editor& editor) : editor_(editor) {}

  Product product_of(const Node& node) const {
    Product product;
    if (!gather(node, 0, product)) product.factors = {node.outputs[0]};
    return product;
  }

  // x, if `id` is Clip(x + 3, 0, 6).
  TensorId shifted_relu6_input(TensorId id) const {
    const Node* clip = editor_.private_producer(id, "Clip");
    if (clip == nullptr) return kNone;
    const bool is_relu6 = editor_.single_float(clip->input(1)) == 0.0F && editor_.single_float(clip->input(2)) == 6.0F;
    return is_relu6 ? addend_beside(clip->input(0), 3) : kNone;
  }

  bool is_hard_swish(float coefficient, TensorId x, TensorId gate) const {
    if (is_near(coefficient, 1.0F / 6)) return shifted_relu6_input(gate) == x;
    const Node* sigmoid = editor_.private_producer(gate, "HardSigmoid");
    return is_near(coefficient, 1) && sigmoid != nullptr && sigmoid->input(0) == x &&
           is_near(sigmoid->real("alpha", 0.2F), 1.0F / 6) && is_near(sigmoid->real("beta", 0.5F), 0.5F);
  }

  // 1 + erf(x / sqrt(2))
  bool is_erf_gate(TensorId x, TensorId gate) const {
    const Node* erf = editor_.private_producer(addend_beside(gate, 1), "Erf");
    return erf != nullptr && product_of(erf->input(0)).is(1 / std::numbers::sqrt2_v<float>, {x});
  }

  // 1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))
  bool is_tanh_gate(TensorId x, TensorId gate) const {
    const Node* tanh = editor_.private_producer(addend_beside(gate, 1), "Tanh");
    if (tanh == nullptr) return false;
    const Product argument = product_of(tanh->input(0));
    if (argument.factors.size() != 1 || !is_near(argument.coefficient, kSqrt2OverPi)) return false;
    const Node* sum = editor_.private_producer(argument.factors[0], "Add");
    if (sum == nullptr || (sum->input(0) != x && sum->input(1) != x)) return false;
    return product_of(sum->input(sum->input(0) == x ? 1 : 0)).is(kGeluCubicCoefficient, {x, x, x});
  }

 private:
  // The value of `id`, if it is a number that cannot give `other` more axes by broadcasting.
  std::optional<float> number(TensorId id, TensorId other) const {
    const std::optional<float> value = editor_.single_float(id);
    return value && editor_.constant(id)->shape.rank() <= std::max(editor_.rank(other), 0) ? value : std::nullopt;
  }

  // x, if `id` is x + addend.
  TensorId addend_beside(TensorId id, float addend) const {
    const Node* sum = editor_.private_producer(id, "Add");
    if (sum == nullptr) return kNone;
    if (number(sum->input(1), sum->input(0)) == addend) return sum->input(0);
    return number(sum->input(0), sum->input(1)) == addend ? sum->input(1) : kNone;
  }

  Product product_of(TensorId id) const {
    Product product;
    gather(id, 0, product);
    return product;
  }

  void gather(TensorId id, int depth, Product& product) const {
    const Node* node = depth <= kMaxProductDepth ? editor_.private_producer(id, "Mul Div Pow") : nullptr;
    if (node == nullptr || !gather(*node, depth, product)) product.factors.push_back(id);
  }

  // False, with `product` unchanged, if the node is no product.
  bool gather(const Node& node, int depth, Product& product) const {
    const TensorId left = node.input(0);
    const TensorId right = node.input(1);
    const std::optional<float> right_number = number(right, left);
    if (node.op == "Pow" && right_number == 3.0F) {
      product.factors.insert(product.factors.end(), 3, left);
    } else if (node.op == "Div" && right_number) {
      product.coefficient /= *right_number;
      gather(left, depth + 1, product);
    } else if (node.op == "Mul") {
      for (const auto& [operand, other] : {std::pair(left, right), std::pair(right, left)}) {
        const std::optional<float> value = number(operand, other);
        product.coefficient *= value.value_or(1);
        if (!value) gather(operand, depth + 1, product);
      }
    } else {
      return false;
    }
    return true;
  }

  const Editor& editor_;
};

bool fuse_gated(const Matcher& matcher, Node& node, float coefficient, TensorId x, TensorId gate) {
  if (x == kNone) return false;
  if (matcher.is_hard_swish(coefficient, x, gate)) {
    become(node, "HardSwish", {x});
  } else if (is_near(coefficient, 0.5F) && matcher.is_erf_gate(x, gate)) {
    become(node, "Gelu", {x});
  } else if (is_near(coefficient, 0.5F) && matcher.is_tanh_gate(x, gate)) {
    become(node, "Gelu", {x});
    node.set("approximate", "tanh");
  } else {
    return false;
  }
  return true;
}

void fuse_activation(Editor& editor, Node& node) {
  if (node.op != "Mul" && node.op != "Div") return;
  const Matcher matcher(editor);
  const auto [coefficient, factors] = matcher.product_of(node);
  if (factors.size() == 2) {
    if (!fuse_gated(matcher, node, coefficient, factors[0], factors[1])) {
      fuse_gated(matcher, node, coefficient, factors[1], factors[0]);
    }
  } else if (factors.size() == 1 && is_near(coefficient, 1.0F / 6)) {
    const TensorId x = matcher.shifted_relu6_input(factors[0]);
    if (x == kNone) return;
    become(node, "HardSigmoid", {x});
    node.set("alpha", 1.0F / 6);
  }
}

}  // namespace

void fuse_activations(graph::Graph& graph) { Editor::run(graph, &fuse_activation); }

}  // namespace thimble::passes
