#include "tasks/quantize/rewrite.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "graph/edit.h"
#include "graph/ranks.h"

namespace thimble::tasks::quantizer {
namespace {

using graph::kNone;
using graph::Node;
using graph::Shape;
using graph::TensorId;

class Rewriter {
 public:
  Rewriter(const Workshop& shop, const Recipe& recipe, const std::vector<bool>& is_integer, graph::Graph& graph)
      : shop_(shop),
        flow_(shop.flow),
        recipe_(recipe),
        is_integer_(is_integer),
        graph_(graph),
        is_rounded_(flow_.rounded_tensors(is_integer)),
        is_lane_rounded_(flow_.lane_count()),
        stored_(graph.tensors.size()),
        is_made_with_factors_(graph.tensors.size()) {
    std::iota(stored_.begin(), stored_.end(), 0);
    for (TensorId id = 0; id < std::ssize(is_rounded_); ++id) {
      for (const int lane : flow_.lanes(id)) is_lane_rounded_[lane] = is_lane_rounded_[lane] || is_rounded_[id];
    }
  }

  void run() {
    graph_.nodes.clear();
    for (const graph::Port& port : shop_.subject.graph().inputs) store(port.tensor);
    for (const Node& node : shop_.subject.graph().nodes) copy_node(node);
    for (graph::Port& port : graph_.outputs) {
      port.declared_type = shop_.subject.shapes().tensor(port.tensor).type;
      if (is_made_with_factors_[port.tensor]) port.tensor = without_factors(port.tensor, port.tensor);
    }
    graph::remove_unused(graph_);
  }

 private:
  // Empty if all are 1. A lane that is rounded nowhere needs no factor.
  std::vector<float> factors_of(TensorId id) const {
    std::vector<float> factors;
    for (const int lane : flow_.lanes(id)) factors.push_back(is_lane_rounded_[lane] ? recipe_.grids.factors[lane] : 1);
    if (std::ranges::all_of(factors, [](float factor) { return factor == 1; })) factors.clear();
    return factors;
  }

  const Grid& grid_of(TensorId id) const { return recipe_.grids.by_family[flow_.family(id)]; }

  std::string name_after(TensorId id, std::string_view suffix) const {
    return format("{}_{}", graph_.tensor(id).name, suffix);
  }

  template <class T>
  TensorId add_constant(const std::string& name, DataType type, const Shape& shape, const std::vector<T>& values) {
    return graph_.add({.name = name,
                       .type = type,
                       .shape = shape,
                       .constant = graph::make_constant(std::as_bytes(std::span(values)))});
  }

  TensorId add_node(const char* op, std::vector<TensorId> inputs, const std::string& name) {
    const TensorId output = graph_.add({.name = name});
    graph_.nodes.push_back({op, name, std::move(inputs), {output}});
    return output;
  }

  TensorId multiply(TensorId id, const std::vector<float>& factors, const std::string& name) {
    const Shape shape{1, std::ssize(factors), 1, 1};
    return add_node("Mul", {id, add_constant(name + "_by", DataType::float32, shape, factors)}, name);
  }

  // `scaled` holds `id` with its factors.
  TensorId without_factors(TensorId id, TensorId scaled) {
    std::vector<float> factors = factors_of(id);
    if (factors.empty()) return scaled;
    const auto [entry, is_new] = unscaled_.try_emplace(scaled);
    for (float& factor : factors) factor = 1 / factor;
    if (is_new) entry->second = multiply(scaled, factors, name_after(id, "unscaled"));
    return entry->second;
  }

  // Brings a tensor that has just been made into the form in which its readers take it.
  void store(TensorId id) {
    if (const std::vector<float> factors = factors_of(id); !factors.empty() && !is_made_with_factors_[id])
      stored_[id] = multiply(id, factors, name_after(id, "scaled"));
    if (!is_rounded_[id]) return;
    const auto [entry, is_new] = grid_constants_.try_emplace(flow_.family(id));
    auto& [scale, zero_point] = entry->second;
    if (is_new) {
      scale = add_constant(name_after(id, "scale"), DataType::float32, {}, std::vector{grid_of(id).scale});
      zero_point = add_constant(name_after(id, "zero_point"), DataType::uint8, {},
                                std::vector{static_cast<std::uint8_t>(grid_of(id).zero_point)});
    }
    const TensorId levels = add_node("QuantizeLinear", {stored_[id], scale, zero_point}, name_after(id, "quantized"));
    stored_[id] = add_node("DequantizeLinear", {levels, scale, zero_point}, name_after(id, "dequantized"));
  }

  // A grid that begins at zero does the work of a Relu, and lets the Add before it end its chain.
  bool is_implied_by_rounding(const Node& node) const {
    if (node.op != "Relu" || flow_.role(node) != Flow::Role::carrier) return false;
    const TensorId output = node.outputs[0];
    return flow_.uses().producer(node.inputs[0])->op == "Add" && is_rounded_[output] &&
           grid_of(output).zero_point == 0 && std::ranges::count(graph_.outputs, output, &graph::Port::tensor) == 0;
  }

  void copy_node(const Node& original) {
    Node node = original;
    const Layer* layer = flow_.layer_of(original);
    const bool passes_factors = flow_.role(original) != Flow::Role::none;
    const bool ignores_values = graph::is_one_of(node.op, "Shape Size");
    const std::size_t taken_as_stored =
        passes_factors ? flow_.passed_inputs(original).size() : (layer != nullptr || ignores_values ? 1 : 0);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      TensorId& id = node.inputs[i];
      if (id != kNone) id = i < taken_as_stored ? stored_[id] : without_factors(id, stored_[id]);
    }
    if (layer != nullptr) {
      is_integer_[layer - shop_.layers.data()] ? give_integer_weights(node, *layer) : give_float_weights(node, *layer);
    }
    if (is_implied_by_rounding(original)) {
      stored_[node.outputs[0]] = node.inputs[0];
    } else {
      graph_.nodes.push_back(std::move(node));
    }
    for (const TensorId id : original.outputs) {
      if (id == kNone) continue;
      is_made_with_factors_[id] = passes_factors || (layer != nullptr && layer->reads_image());
      store(id);
    }
  }

  // For each filter, the factor that goes into its weights.
  std::vector<float> own_factors(const Layer& layer) const {
    std::vector<float> factors = layer.reads_image() ? factors_of(layer.output) : std::vector<float>();
    factors.resize(layer.filters(), 1);
    return factors;
  }

  void give_bias(Node& node, std::vector<float> bias, const std::vector<float>& factors) {
    std::ranges::transform(bias, factors, bias.begin(), std::multiplies());
    node.inputs.resize(2);
    if (std::ranges::all_of(bias, [](float value) { return value == 0; })) return;
    node.inputs.push_back(
        add_constant(name_after(node.outputs[0], "bias"), DataType::float32, {std::ssize(bias)}, bias));
  }

  void give_integer_weights(Node& node, const Layer& layer) {
    const IntegerWeights& weights = recipe_.weights[&layer - shop_.layers.data()];
    const std::vector<float> factors = own_factors(layer);
    std::vector<float> scales = weights.scales;
    std::ranges::transform(scales, factors, scales.begin(), std::multiplies());

    const TensorId original = node.inputs[1];
    Shape shape = graph_.tensor(original).shape;
    // A Gemm can read its filters as rows, as a Conv does.
    const bool is_by_column = layer.is_stored_by_column && layer.kind != Layer::Kind::gemm;
    if (layer.kind == Layer::Kind::gemm) {
      shape = {layer.rows, layer.columns};
      node.set("transB", std::int64_t{1});
    }
    const std::string name =
        graph_.tensor(original).name.empty() ? name_after(layer.output, "weights") : graph_.tensor(original).name;
    const std::vector<TensorId> operands{
        add_constant(name + "_quantized", DataType::int8, shape,
                     is_by_column ? transposed(weights.matrix, layer.rows) : weights.matrix),
        add_constant(name + "_scale", DataType::float32, {layer.filters()}, scales),
        add_constant(name + "_zero_point", DataType::int8, {layer.filters()}, std::vector<std::int8_t>(scales.size()))};
    node.inputs[1] = add_node("DequantizeLinear", operands, name + "_dequantized");
    graph_.nodes.back().set("axis", std::int64_t{is_by_column ? 1 : 0});
    give_bias(node, weights.bias, factors);
  }

  void give_float_weights(Node& node, const Layer& layer) {
    const std::vector<float> input_factors = factors_of(layer.input);
    if (!layer.reads_image() || (input_factors.empty() && factors_of(layer.output).empty())) return;
    const std::vector<float> factors = own_factors(layer);
    auto [matrix, bias] = read_weights(shop_.subject.graph(), layer);
    float* weight = matrix.data();
    for (int row = 0; row < layer.rows; ++row) {
      for (int column = 0; column < layer.columns; ++column, ++weight) {
        *weight *= factors[row / layer.rows_per_filter];
        if (!input_factors.empty()) *weight /= input_factors[layer.channel_at(row, column)];
      }
    }
    const Shape shape = graph_.tensor(node.inputs[1]).shape;
    node.inputs[1] = add_constant(name_after(layer.output, "weights"), DataType::float32, shape,
                                  layer.is_stored_by_column ? transposed(matrix, layer.rows) : matrix);
    give_bias(node, std::move(bias), factors);
  }

  const Workshop& shop_;
  const Flow& flow_;
  const Recipe& recipe_;
  const std::vector<bool>& is_integer_;
  graph::Graph& graph_;
  const std::vector<bool> is_rounded_;
  std::vector<bool> is_lane_rounded_;
  std::vector<TensorId> stored_;            // For each original tensor: with its factors, and perhaps rounded.
  std::vector<bool> is_made_with_factors_;  // Otherwise the tensor's own id holds its true values.
  std::map<TensorId, TensorId> unscaled_;
  std::map<int, std::pair<TensorId, TensorId>> grid_constants_;  // For each family: its scale and zero point.
};

}  // namespace

graph::Graph rewrite(const Workshop& shop, const Recipe& recipe, const std::vector<bool>& is_integer,
                     graph::Graph graph) {
  THIMBLE_CHECK(graph.tensors.size() == shop.subject.graph().tensors.size() && is_integer.size() == shop.layers.size());
  Rewriter(shop, recipe, is_integer, graph).run();
  return graph;
}

}  // namespace thimble::tasks::quantizer
