#include "tasks/probe_networks.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "ops/operator.h"

namespace thimble::tasks {
namespace {

using Id = graph::TensorId;
using Integers = std::vector<std::int64_t>;
using Attributes = decltype(graph::Node::attributes);

// No tile divides these, and they give each warp of a split tile some steps.
constexpr std::int64_t kChannels = 40;
constexpr std::int64_t kHeight = 9;
constexpr std::int64_t kWidth = 11;

class Sketch {
 public:
  explicit Sketch(const graph::Shape& input_shape) {
    graph.inputs.push_back({"input", graph.add({"input", DataType::float32, input_shape})});
  }

  Id input() const { return graph.inputs[0].tensor; }
  void output(const char* name, Id id) { graph.outputs.push_back({name, id}); }

  Id node(const char* op, std::vector<Id> inputs, Attributes attributes = {}) {
    const Id result = graph.add({op});
    ops::infer(graph,
               graph.nodes.emplace_back(graph::Node{op, op, std::move(inputs), {result}, std::move(attributes)}));
    return result;
  }

  template <class T>
  Id constant(DataType type, const graph::Shape& shape, const std::vector<T>& values) {
    return graph.add({"constant", type, shape, false, graph::make_constant(std::as_bytes(std::span(values)))});
  }
  Id list(const Integers& values) { return constant(DataType::int64, {std::ssize(values)}, values); }
  Id weights(const graph::Shape& shape, float magnitude) {
    std::vector<float> values = scattered_values(shape.element_count(), graph.tensors.size());
    for (float& value : values) value *= magnitude;
    return constant(DataType::float32, shape, values);
  }

  // It keeps the size of values. With a stride of 1 it keeps that of the image too, and with any other it has no
  // padding.
  Id convolve(Id x, std::int64_t filters, std::int64_t side, std::int64_t stride = 1, std::int64_t groups = 1) {
    const std::int64_t inputs = graph.tensor(x).shape[1] / groups;
    const float magnitude = std::sqrt(6 / static_cast<float>(inputs * side * side));
    return node(
        "Conv", {x, weights({filters, inputs, side, side}, magnitude), weights({filters}, 0.1F)},
        {{"strides", Integers(2, stride)}, {"pads", Integers(4, stride == 1 ? side / 2 : 0)}, {"group", groups}});
  }

  graph::Graph graph;
};

}  // namespace

// The standard fixes this generator's numbers, but not those of a distribution.
std::vector<float> scattered_values(std::int64_t count, std::uint32_t seed) {
  std::minstd_rand generator(seed + 1);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(generator() % 2001) / 1000 - 1;
  return values;
}

graph::Graph probe_layers() {
  Sketch s({1, kChannels, kHeight, kWidth});
  const Id x = s.input();
  const Id turned =
      s.node("Transpose", {s.node("Reshape", {x, s.list({2, -1, kWidth})})}, {{"perm", Integers{0, 2, 1}}});
  s.output("rearranging", turned);
  s.output("broadcasting", s.node("Mul", {turned, s.weights({2, kWidth, 1}, 1)}));
  s.output("softmax", s.node("Softmax", {turned}));
  s.output("matrix product", s.node("MatMul", {turned, s.node("Transpose", {turned}, {{"perm", Integers{0, 2, 1}}})}));
  // Once a pool has read the input as an image, the padding does too, and is little more than the way in and out.
  const Id pooled = s.node("MaxPool", {x}, {{"kernel_shape", Integers{3, 3}}, {"pads", Integers(4, 1)}});
  s.output("changing layouts", s.node("Pad", {x, s.list({0, 0, 1, 0, 0, 0, 0, 1})}));
  s.output("pool", pooled);
  s.output("global pool", s.node("GlobalAveragePool", {x}));
  const Id scales = s.constant(DataType::float32, {4}, std::vector{1.0F, 1.0F, 1.5F, 1.5F});
  s.output("resampling", s.node("Resize", {x, graph::kNone, scales}, {{"mode", std::string("linear")}}));
  s.output("depthwise convolution", s.node("Tanh", {s.convolve(x, kChannels, 3, 1, kChannels)}));
  const Id sums = s.convolve(x, kChannels, 3);
  const Id block = s.node("Add", {s.node("Mul", {sums, s.node("Sigmoid", {sums})}), x});
  s.output("convolution", block);
  s.output("convolution", s.convolve(s.node("Concat", {block, x}, {{"axis", std::int64_t{1}}}), 70, 1));
  return std::move(s.graph);
}

// The weights reach both ends of their range, where a kernel that saturates would show.
graph::Graph probe_quantised_layers() {
  Sketch s({1, kChannels, kHeight, kWidth});
  const Id scale = s.constant(DataType::float32, {}, std::vector{1.0F / 128});
  const Id middle = s.constant(DataType::uint8, {}, std::vector<std::uint8_t>{128});
  const Id x = s.node("DequantizeLinear", {s.node("QuantizeLinear", {s.input(), scale, middle}), scale, middle});
  const graph::Shape shape{kChannels, kChannels, 3, 3};
  std::vector<std::int8_t> levels(shape.element_count());
  std::ranges::transform(scattered_values(shape.element_count(), 0), levels.begin(),
                         [](float value) { return static_cast<std::int8_t>(127 * value); });
  const Id weights = s.node("DequantizeLinear", {s.constant(DataType::int8, shape, levels), scale});
  s.output("8-bit convolution", s.node("Conv", {x, weights}, {{"pads", Integers(4, 1)}}));
  return std::move(s.graph);
}

graph::Graph probe_detector() {
  constexpr std::int64_t kAnchors = 3;
  constexpr std::int64_t kFields = 6;
  Sketch s({1, 3, kProbePictureSide, kProbePictureSide});
  Id features = s.input();
  for (const std::int64_t stride : {8, 16, 32}) {
    const std::int64_t step = stride == 8 ? stride : 2;
    const std::int64_t cells = kProbePictureSide / stride;
    features = s.node("Tanh", {s.convolve(features, 8, step, step)});
    const Id logits = s.convolve(features, kAnchors * kFields, 1);
    s.output("level", s.node("Transpose", {s.node("Reshape", {logits, s.list({1, kAnchors, kFields, cells, cells})})},
                             {{"perm", Integers{0, 1, 3, 4, 2}}}));
  }
  return std::move(s.graph);
}

}  // namespace thimble::tasks
