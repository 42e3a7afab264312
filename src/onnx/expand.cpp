#include "onnx/expand.h"

#include "base/error.h"
#include "graph/edit.h"
#include "graph/ranks.h"
#include "onnx/rewriter.h"

namespace thimble::onnx {
namespace {

using graph::is_one_of;
using graph::kNone;
using graph::Node;
using graph::TensorId;

constexpr std::string_view kContributed = "com.microsoft.";

// The axes along which a scale or zero point may vary.
constexpr std::int64_t kFilters = 0;
constexpr std::int64_t kRows = -2;
constexpr std::int64_t kColumns = -1;

struct Quantised {
  TensorId values = kNone;
  TensorId scale = kNone;
  TensorId zero_point = kNone;
};

class Expander {
 public:
  Expander(Rewriter& rewriter, Node& node) : rewriter_(rewriter), node_(node) {}

  void expand() {
    if (node_.op.starts_with(kContributed)) {
      expand_contributed(node_.op.substr(kContributed.size()));
    } else if (node_.op == "QLinearConv") {
      const TensorId data = dequantise(operand(0));
      const TensorId weights = dequantise(operand(3), kFilters);
      quantise(rewriter_.insert("Conv", {data, weights, dequantise_bias(8, 1, 4)}, node_.attributes), 6);
    } else if (node_.op == "QLinearMatMul") {
      quantise(rewriter_.insert("MatMul", {dequantise(operand(0), kRows), dequantise(operand(3), kColumns)}), 6);
    } else if (node_.op == "ConvInteger") {
      expand_integer_product("Conv", kFilters);
    } else if (node_.op == "MatMulInteger") {
      expand_integer_product("MatMul", kColumns);
    }
  }

 private:
  Quantised operand(std::size_t first) const {
    return {node_.input(first), node_.input(first + 1), node_.input(first + 2)};
  }

  TensorId scalar(float value) { return rewriter_.add(graph::scalar_tensor(value)); }

  TensorId dequantise(const Quantised& operand, std::int64_t axis = 1) {
    return rewriter_.insert("DequantizeLinear", {operand.values, operand.scale, operand.zero_point}, {{"axis", axis}});
  }

  // A bias has no scale of its own: it is in the units of the products that it is added to.
  TensorId dequantise_bias(std::size_t bias, std::size_t data_scale, std::size_t weight_scale) {
    if (node_.input(bias) == kNone) return kNone;
    const TensorId scale = rewriter_.insert("Mul", {node_.input(data_scale), node_.input(weight_scale)});
    return dequantise({node_.input(bias), scale}, kColumns);
  }

  // Makes the node quantise `result` with the scale at `scale` and the zero point after it.
  void quantise(TensorId result, std::size_t scale) {
    replace(node_, "QuantizeLinear", {result, node_.input(scale), node_.input(scale + 1)});
  }

  TensorId subtract_zero_point(TensorId values, TensorId zero_point, std::int64_t axis) {
    TensorId scale = scalar(1);
    const graph::Tensor* known = rewriter_.constant(zero_point);
    if (zero_point != kNone && (known == nullptr || known->shape.rank() > 0)) {
      scale = rewriter_.insert("Expand", {scale, rewriter_.insert("Shape", {zero_point})});
    }
    return dequantise({values, scale, zero_point}, axis);
  }

  // float32 holds every whole number up to 2^24, so sums of that size are exact.
  void expand_integer_product(const char* op, std::int64_t weight_axis) {
    const TensorId data = subtract_zero_point(node_.input(0), node_.input(2), kRows);
    const TensorId weights = subtract_zero_point(node_.input(1), node_.input(3), weight_axis);
    const TensorId sums = rewriter_.insert(op, {data, weights}, node_.attributes);
    replace(node_, "Cast", {sums}, {{"to", static_cast<std::int64_t>(DataType::int32)}});
  }

  void expand_contributed(const std::string& op) {
    if (is_one_of(op, "QuantizeLinear DequantizeLinear Gelu")) {
      node_.op = op;
    } else if (op.starts_with("QLinear")) {
      expand_contributed_qlinear(op.substr(std::string_view("QLinear").size()));
    } else if (op == "QGemm") {
      expand_quantised_gemm();
    } else if (op == "DynamicQuantizeMatMul") {
      const Quantised data{rewriter_.add({}), rewriter_.add({}), rewriter_.add({})};
      rewriter_.insert(
          {"DynamicQuantizeLinear", node_.name, {node_.input(0)}, {data.values, data.scale, data.zero_point}});
      multiply_and_add(data, operand(1), node_.input(4));
    } else if (op == "MatMulIntegerToFloat") {
      multiply_and_add({node_.input(0), node_.input(2), node_.input(4)},
                       {node_.input(1), node_.input(3), node_.input(5)}, node_.input(6));
    } else if (op == "FusedConv" || op == "FusedGemm") {
      expand_fused_activation(op.substr(std::string_view("Fused").size()));
    } else if (op == "QuickGelu") {
      const TensorId scaled = rewriter_.insert("Mul", {node_.input(0), scalar(node_.real("alpha", 1.702F))});
      replace(node_, "Mul", {node_.input(0), rewriter_.insert("Sigmoid", {scaled})});
    } else if (is_one_of(op, "BiasGelu FastGelu")) {
      const TensorId sum = node_.input(1) == kNone ? node_.input(0) : rewriter_.insert("Add", node_.inputs);
      replace(node_, "Gelu", {sum}, {{"approximate", op == "FastGelu" ? "tanh" : "none"}});
    }
  }

  void expand_fused_activation(const std::string& op) {
    const std::string activation(node_.text("activation", "Identity"));
    const std::span<const float> listed = node_.reals("activation_params");
    const float first = !listed.empty() ? listed[0] : node_.real("activation_alpha", 0);
    const float second = listed.size() > 1 ? listed[1] : node_.real("activation_beta", 0);
    std::erase_if(node_.attributes, [](const auto& attribute) { return attribute.first.starts_with("activation"); });

    TensorId sum = rewriter_.insert(op, {node_.input(0), node_.input(1), node_.input(2)}, node_.attributes);
    if (node_.input(3) != kNone) sum = rewriter_.insert("Add", {sum, node_.input(3)});
    if (activation == "Clip") {
      replace(node_, activation, {sum, scalar(first), scalar(second)});
    } else if (is_one_of(activation, "HardSigmoid LeakyRelu")) {
      replace(node_, activation, {sum}, {{"alpha", first}, {"beta", second}});
    } else if (is_one_of(activation, "Identity Relu Sigmoid Tanh")) {
      replace(node_, activation, {sum});
    } else {
      fail("the activation \"{}\" is not supported", activation);
    }
  }

  void expand_contributed_qlinear(const std::string& op) {
    if (node_.integer("channels_last", 0) != 0) fail("channels_last is not supported");
    graph::erase_attribute(node_, "channels_last");
    if (is_one_of(op, "Add Mul")) {
      quantise(rewriter_.insert(op, {dequantise(operand(0)), dequantise(operand(3))}), 6);
    } else if (is_one_of(op, "Sigmoid LeakyRelu GlobalAveragePool AveragePool")) {
      quantise(rewriter_.insert(op, {dequantise(operand(0))}, node_.attributes), 3);
    } else if (op == "Softmax") {
      expand_quantised_softmax();
    } else if (op == "Where") {
      quantise(rewriter_.insert(op, {node_.input(0), dequantise(operand(1)), dequantise(operand(4))}), 7);
    } else if (op == "Concat") {
      std::vector<TensorId> parts;
      for (std::size_t first = 2; first < node_.inputs.size(); first += 3) parts.push_back(dequantise(operand(first)));
      quantise(rewriter_.insert(op, parts, node_.attributes), 0);
    }
  }

  // It carries the opset of the Softmax that it replaced.
  void expand_quantised_softmax() {
    const TensorId data = dequantise(operand(0));
    const std::int64_t axis = node_.integer("axis", -1);
    if (axis == -1 || node_.integer("opset", 13) >= 13) {
      quantise(rewriter_.insert("Softmax", {data}, {{"axis", axis}}), 3);
      return;
    }
    const TensorId flat = rewriter_.insert("Softmax", {rewriter_.insert("Flatten", {data}, {{"axis", axis}})});
    quantise(rewriter_.insert("Reshape", {flat, rewriter_.insert("Shape", {data})}), 3);
  }

  void expand_quantised_gemm() {
    const TensorId data = dequantise(operand(0));
    const TensorId weights = dequantise(operand(3), node_.integer("transB", 0) != 0 ? kRows : kColumns);
    const std::vector<TensorId> inputs = {data, weights, dequantise_bias(6, 1, 4)};
    node_.set("beta", node_.real("alpha", 1));  // The bias is added before the scaling.
    if (node_.input(7) == kNone) {
      replace(node_, "Gemm", inputs, node_.attributes);
    } else {
      quantise(rewriter_.insert("Gemm", inputs, node_.attributes), 7);
    }
  }

  void multiply_and_add(const Quantised& data, const Quantised& weights, TensorId bias) {
    const TensorId product = rewriter_.insert("MatMul", {dequantise(data, kRows), dequantise(weights, kColumns)});
    replace(node_, bias == kNone ? "Identity" : "Add", {product, bias});
  }

  Rewriter& rewriter_;
  Node& node_;
};

}  // namespace

void expand_compound_operators(graph::Graph& graph) {
  Rewriter::run(graph, [](Rewriter& rewriter, Node& node) { Expander(rewriter, node).expand(); });
}

}  // namespace thimble::onnx
