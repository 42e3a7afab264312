#include "tasks/quantize/flow.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "graph/ranks.h"
#include "ops/evaluate.h"

namespace thimble::tasks::quantizer {
namespace {

using graph::is_one_of;
using graph::kNone;
using graph::Node;
using graph::TensorId;

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void join(int a, int b) { parents_[find(a)] = find(b); }

 private:
  std::vector<int> parents_;
};

// They mix channels with pixels, so they move only the picture, which has no factors.
bool reorders(const Node& node) { return is_one_of(node.op, "Reshape SpaceToDepth Transpose"); }

// For each output of a Split or Slice, the input channel that each of its channels is. The node itself is asked, with
// an input whose elements are the numbers of their channels.
std::vector<std::vector<int>> chosen_channels(const graph::Graph& shapes, const Node& node) {
  std::vector<ops::Value> inputs{ops::make_value(DataType::int32, shapes.tensor(node.input(0)).shape)};
  const auto plane_of = [](const ops::Value& value) { return value.shape[2] * value.shape[3]; };
  const std::int64_t plane = plane_of(inputs[0]);
  for (int channel = 0; channel < inputs[0].shape[1]; ++channel)
    std::fill_n(reinterpret_cast<std::int32_t*>(inputs[0].bytes.data()) + channel * plane, plane, channel);
  for (const TensorId id : node.inputs | std::views::drop(1))
    inputs.push_back(id == kNone ? ops::Value() : ops::read_constant(shapes.tensor(id)));
  std::vector<std::vector<int>> chosen;
  for (const ops::Value& output : ops::evaluate(node, inputs)) {
    chosen.emplace_back(output.shape[1]);
    for (int channel = 0; channel < output.shape[1]; ++channel)
      chosen.back()[channel] = reinterpret_cast<const std::int32_t*>(output.bytes.data())[channel * plane_of(output)];
  }
  return chosen;
}

}  // namespace

Flow::Flow(const graph::Graph& graph, const graph::Graph& shapes, std::span<const Layer> layers)
    : graph_(graph),
      shapes_(shapes),
      layers_(layers),
      uses_(graph),
      layers_by_node_(graph.nodes.size()),
      roles_(graph.nodes.size(), Role::none),
      is_picture_(graph.tensors.size()),
      lanes_(graph.tensors.size()) {
  for (const Layer& layer : layers) layers_by_node_[layer.node] = &layer;
  find_picture_tensors();
  find_roles();
  tie_lanes();
  tie_families();
  const std::vector<bool> is_rounded = rounded_tensors(std::vector(layers.size(), true));
  for (TensorId id = 0; id < std::ssize(is_rounded); ++id) {
    const Node* producer = uses_.producer(id);
    if (is_rounded[id] && (producer == nullptr || role(*producer) != Role::mover)) sources_.push_back(id);
  }
}

std::span<const TensorId> Flow::passed_inputs(const Node& node) const {
  return std::span(node.inputs).first(is_one_of(node.op, "Add Concat") ? node.inputs.size() : 1);
}

bool Flow::is_image(TensorId id) const {
  if (id == kNone) return false;
  const graph::Tensor& tensor = shapes_.tensor(id);
  return !tensor.constant && !tensor.shape_is_bound && tensor.type == DataType::float32 && tensor.shape.rank() == 4 &&
         tensor.shape.element_count() > 0;
}

void Flow::find_picture_tensors() {
  std::vector<bool> follows_layer(graph_.tensors.size());
  for (const Node& node : graph_.nodes) {
    const bool follows =
        is_one_of(node.op, "Conv ConvTranspose Gemm MatMul") ||
        std::ranges::any_of(node.inputs, [&](TensorId id) { return id != kNone && follows_layer[id]; });
    for (const TensorId id : node.outputs) {
      if (id != kNone) follows_layer[id] = follows;
    }
  }
  is_picture_ = std::move(follows_layer);
  is_picture_.flip();
}

Flow::Role Flow::possible_role(const Node& node) const {
  const auto are_images = [&](std::span<const TensorId> ids) {
    return std::ranges::all_of(ids, [&](TensorId id) { return is_image(id); });
  };
  if (!are_images(passed_inputs(node)) || !are_images(node.outputs)) return Role::none;
  const auto shape_of = [&](TensorId id) { return shapes_.tensor(id).shape; };
  if (node.op == "Add") return shape_of(node.inputs[0]) == shape_of(node.inputs[1]) ? Role::carrier : Role::none;
  if (is_one_of(node.op, "Relu LeakyRelu")) {
    const Node* before = uses_.producer(node.inputs[0]);
    const bool makes_factors =
        before != nullptr &&
        (before->op == "Add" || (layer_of(*before) != nullptr && layer_of(*before)->reads_image()));
    return makes_factors && uses_.only_reader(node.inputs[0]) != nullptr ? Role::carrier : Role::none;
  }
  const auto is_known = [&](TensorId id) { return id == kNone || shapes_.tensor(id).constant; };
  const bool is_nearest = node.op == "Resize" && node.text("mode", "nearest") == "nearest" &&
                          node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize" &&
                          shape_of(node.inputs[0])[1] == shape_of(node.outputs[0])[1];
  const bool moves =
      is_nearest || is_one_of(node.op, "Concat MaxPool") ||
      (is_one_of(node.op, "Slice Split") && std::ranges::all_of(node.inputs | std::views::drop(1), is_known)) ||
      (reorders(node) && is_picture(node.inputs[0]));
  return moves ? Role::mover : Role::none;
}

// Walks back from the convolutions, and gives each tensor on the way room for its lanes.
void Flow::find_roles() {
  const auto reach = [&](TensorId id) { lanes_[id].resize(shapes_.tensor(id).shape[1]); };
  for (const Node& node : graph_.nodes | std::views::reverse) {
    const bool is_reached =
        std::ranges::any_of(node.outputs, [&](TensorId id) { return id != kNone && !lanes_[id].empty(); });
    if (const Layer* layer = layer_of(node); layer != nullptr && layer->reads_image()) {
      reach(layer->input);
    } else if (is_reached && possible_role(node) != Role::none) {
      roles_[index_of(node)] = possible_role(node);
      std::ranges::for_each(passed_inputs(node), reach);
      std::ranges::for_each(node.outputs, reach);
    }
  }
  for (const Layer& layer : layers_) {
    if (lanes_[layer.input].empty()) lanes_[layer.input].resize(1);
  }
}

void Flow::tie_lanes() {
  int count = 0;
  for (std::vector<int>& lanes : lanes_) {
    for (int& lane : lanes) lane = count++;
  }
  DisjointSets sets(count);
  for (const Node& node : graph_.nodes) {
    if (role(node) == Role::none || reorders(node)) continue;
    if (is_one_of(node.op, "Slice Split")) {
      const std::vector<std::vector<int>> chosen = chosen_channels(shapes_, node);
      for (std::size_t i = 0; i < chosen.size(); ++i) {
        for (std::size_t c = 0; c < chosen[i].size(); ++c)
          sets.join(lanes_[node.outputs[i]][c], lanes_[node.inputs[0]][chosen[i][c]]);
      }
      continue;
    }
    // The inputs' channels follow each other in a Concat of channels. Anywhere else each input has them all.
    const std::vector<int>& output = lanes_[node.outputs[0]];
    std::size_t next = 0;
    for (const TensorId input : passed_inputs(node)) {
      for (const int lane : lanes_[input]) sets.join(output[next++ % output.size()], lane);
    }
  }
  is_pinned_.resize(count);
  const auto pin = [&](TensorId id) {
    for (const int lane : lanes_[id]) is_pinned_[lane] = true;
  };
  for (TensorId id = 0; id < std::ssize(lanes_); ++id) {
    for (int& lane : lanes_[id]) lane = sets.find(lane);
    if (is_picture(id)) pin(id);
  }
  for (const Layer& layer : layers_) {
    if (!layer.reads_image()) pin(layer.input);
  }
}

void Flow::tie_families() {
  const std::vector<bool> is_rounded = rounded_tensors(std::vector(layers_.size(), true));
  DisjointSets sets(graph_.tensors.size());
  for (const Node& node : graph_.nodes) {
    if (role(node) != Role::mover) continue;
    for (const TensorId output : node.outputs) {
      for (const TensorId input : passed_inputs(node)) {
        if (is_rounded[output]) sets.join(output, input);
      }
    }
  }
  families_.resize(graph_.tensors.size());
  for (TensorId id = 0; id < std::ssize(families_); ++id) families_[id] = sets.find(id);
}

// The layer whose result this is, perhaps after an activation, if only one node reads it.
const Layer* Flow::layer_ending_in(TensorId id) const {
  const Node* node = uses_.only_reader(id) != nullptr ? uses_.producer(id) : nullptr;
  if (node != nullptr && is_one_of(node->op, "Clip HardSwish LeakyRelu Relu Swish")) {
    node = uses_.producer(node->inputs[0]);
  } else if (node != nullptr && node->op == "Mul") {
    const auto gates = [&](TensorId gate, TensorId x) {
      const Node* sigmoid = uses_.producer(gate);
      return sigmoid != nullptr && sigmoid->op == "Sigmoid" && sigmoid->inputs[0] == x;
    };
    const TensorId a = node->inputs[0];
    const TensorId b = node->inputs[1];
    if (!gates(a, b) && !gates(b, a)) return nullptr;
    node = uses_.producer(gates(a, b) ? b : a);
  }
  return node != nullptr ? layer_of(*node) : nullptr;
}

std::vector<bool> Flow::rounded_tensors(const std::vector<bool>& is_integer) const {
  const auto is_on = [&](const Layer* layer) { return layer != nullptr && is_integer[layer - layers_.data()]; };
  std::vector<bool> is_rounded(graph_.tensors.size());
  for (const Node& node : graph_.nodes | std::views::reverse) {
    if (is_on(layer_of(node))) is_rounded[node.inputs[0]] = true;
    if (role(node) == Role::mover && std::ranges::any_of(node.outputs, [&](TensorId id) { return is_rounded[id]; })) {
      for (const TensorId id : passed_inputs(node)) is_rounded[id] = true;
    }
    if (role(node) != Role::carrier || node.op != "Add") continue;
    const Node* next = uses_.only_reader(node.outputs[0]);
    const bool ends_in_relu = next != nullptr && next->op == "Relu" && role(*next) == Role::carrier;
    if (!is_rounded[(ends_in_relu ? *next : node).outputs[0]]) continue;
    // An integer layer adds a stored tensor to its result. If both operands are such results, the later layer does.
    const Layer* first = layer_ending_in(node.inputs[0]);
    const Layer* second = layer_ending_in(node.inputs[1]);
    const bool first_adds = first != nullptr && (second == nullptr || first > second);
    if (is_on(first_adds ? first : second)) is_rounded[node.inputs[first_adds ? 1 : 0]] = true;
  }
  return is_rounded;
}

}  // namespace thimble::tasks::quantizer
