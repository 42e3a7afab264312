#include "tasks/quantize/float_layers.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "tasks/quantize/probe.h"

namespace thimble::tasks::quantizer {
namespace {

using graph::kNone;
using graph::TensorId;

// Harm is a mean over many elements, so few pictures tell it.
constexpr std::size_t kHarmPictures = 3;
// Each round of the search leaves at most this share of the harm that remained.
constexpr double kHarmLeftByRound = 0.75;
// Converting and moving one float costs about as much as this many multiplications.
constexpr double kMultiplicationsPerElement = 32;

// The results of the layers that no other layer depends on.
std::vector<TensorId> last_results(const Workshop& shop) {
  const graph::Graph& graph = shop.subject.graph();
  std::vector<bool> feeds_layer(graph.tensors.size());
  std::vector<TensorId> results;
  for (const graph::Node& node : graph.nodes | std::views::reverse) {
    if (node.op == "Shape") continue;
    const bool feeds = std::ranges::any_of(node.outputs, [&](TensorId id) { return id != kNone && feeds_layer[id]; });
    const bool is_layer = shop.flow.layer_of(node) != nullptr;
    if (is_layer && !feeds) results.push_back(node.outputs[0]);
    for (const TensorId id : node.inputs) {
      if (id != kNone && (feeds || is_layer)) feeds_layer[id] = true;
    }
  }
  return results;
}

// The squared error over the variance.
double relative_error(std::span<const float> exact, std::span<const float> values) {
  const double mean = std::reduce(exact.begin(), exact.end(), 0.0) / static_cast<double>(exact.size());
  double error = 0;
  double spread = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const double difference = values[i] - exact[i];
    error += difference * difference;
    spread += (exact[i] - mean) * (exact[i] - mean);
  }
  return spread > 0 ? error / spread : error;
}

std::vector<double> measure_harm(const Workshop& shop, const Recipe& recipe) {
  const std::vector<TensorId> results = last_results(shop);
  const graph::Graph tapped = with_outputs(shop.subject, results);
  const std::size_t pictures = std::min(kHarmPictures, shop.samples.size());
  Stage stage(shop.progress, "layers", (shop.layers.size() + 1) * pictures);
  const auto run = [&](graph::Graph graph, FunctionRef<void(std::size_t, std::span<const float>)> on_result) {
    Probe probe(shop.context, shop.subject, std::move(graph));
    for (std::size_t i = 0; i < pictures; ++i) {
      stage.step();
      probe.look_at(shop.samples[i * shop.samples.size() / pictures]);
      for (std::size_t k = 0; k < results.size(); ++k) on_result(i * results.size() + k, probe.values(k));
    }
  };
  std::vector<std::vector<float>> exact(pictures * results.size());
  run(tapped, [&](std::size_t i, std::span<const float> values) { exact[i].assign(values.begin(), values.end()); });
  std::vector<double> harms(shop.layers.size());
  for (std::size_t layer = 0; layer < harms.size(); ++layer) {
    std::vector<bool> is_integer(harms.size());
    is_integer[layer] = true;
    run(rewrite(shop, recipe, is_integer, tapped),
        [&](std::size_t i, std::span<const float> values) { harms[layer] += relative_error(exact[i], values); });
  }
  return harms;
}

double cost_in_float(const Workshop& shop, const Layer& layer) {
  const graph::Graph& shapes = shop.subject.shapes();
  const std::int64_t elements =
      shapes.tensor(layer.input).shape.element_count() + std::int64_t{layer.rows} * layer.columns;
  return layer.multiplications + kMultiplicationsPerElement * static_cast<double>(elements);
}

}  // namespace

std::vector<std::size_t> choose_float_layers(const Workshop& shop, const Recipe& recipe, const Judge& judge,
                                             double min_agreement) {
  std::vector<bool> is_integer(shop.layers.size(), true);
  const auto is_enough = [&] {
    graph::Graph graph = rewrite(shop, recipe, is_integer, shop.subject.graph());
    return judge.agreement(model::make_network(shop.subject.network->name, std::move(graph))) >= min_agreement;
  };
  if (is_enough()) return {};

  const std::vector<double> harms = measure_harm(shop, recipe);
  std::vector<std::size_t> order(harms.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return harms[i] / cost_in_float(shop, shop.layers[i]); });
  double remaining = std::reduce(harms.begin(), harms.end());
  std::size_t count = 0;
  do {
    const double goal = remaining * kHarmLeftByRound;
    do {
      is_integer[order[count]] = false;
      remaining -= harms[order[count]];
    } while (++count < order.size() && remaining > goal);
  } while (count < order.size() && !is_enough());
  order.resize(count);
  return order;
}

}  // namespace thimble::tasks::quantizer
