#include "thimble/experimental/graph_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/edit.h"
#include "ops/built_graph.h"
#include "ops/call.h"
#include "ops/unary_function.h"

namespace thimble::experimental {
namespace {

using Integers = std::vector<std::int64_t>;
using Attributes = decltype(graph::Node::attributes);

constexpr int kMostKernelSide = 4095;

Image add(std::string_view op, const Image& image, std::vector<graph::Tensor> constants = {},
          Attributes attributes = {}) {
  return Image::Graph::add({.op = std::string(op), .attributes = std::move(attributes)}, {&image, 1},
                           std::move(constants));
}

Image combine(const char* op, const Image& a, const Image& b) {
  const Image both[] = {a, b};
  return Image::Graph::add({.op = op}, both, {});
}

graph::Tensor list(const Integers& values) { return graph::list_tensor(values); }

graph::Tensor floats(const graph::Shape& shape, std::span<const float> values, std::string_view what) {
  if (shape.element_count() != std::ssize(values)) {
    fail("there are {} {}, and {} needs {}", values.size(), what, shape.to_string(), shape.element_count());
  }
  graph::Tensor tensor = graph::list_tensor(values);
  tensor.shape = shape;
  return tensor;
}

void require_size(Size size, std::string_view what) {
  if (size.width < 1 || size.height < 1) fail("{} cannot be {} x {}", what, size.width, size.height);
}

void require_kernel(Size kernel, bool odd) {
  require_size(kernel, "a kernel");
  if (std::max(kernel.width, kernel.height) > kMostKernelSide) {
    fail("a kernel of {} x {} is beyond the limit of {} a side", kernel.width, kernel.height, kMostKernelSide);
  }
  if (odd && (kernel.width % 2 == 0 || kernel.height % 2 == 0)) {
    fail("a kernel of {} x {} has no centre: its sides must be odd", kernel.width, kernel.height);
  }
}

// Top, left, bottom and right.
Integers margins_of(Size kernel) {
  return {kernel.height / 2, kernel.width / 2, (kernel.height - 1) / 2, (kernel.width - 1) / 2};
}

// Conv pads with zeros by itself; the other borders take a node of their own.
Image add_convolution(const Image& image, Size kernel, Border border, std::vector<graph::Tensor> constants,
                      Attributes attributes) {
  const Integers margins = margins_of(kernel);
  if (border == Border::zero || kernel.width * kernel.height == 1) {
    attributes.emplace_back("pads", margins);
    return add("Conv", image, std::move(constants), std::move(attributes));
  }
  const Image padded = add("Pad", image, {list({0, 0, margins[0], margins[1], 0, 0, margins[2], margins[3]})},
                           {{"mode", border == Border::edge ? "edge" : "reflect"}});
  return add("Conv", padded, std::move(constants), std::move(attributes));
}

}  // namespace

Image Image::Graph::start(const graph::Shape& input_shape) {
  auto state = std::make_shared<Graph>();
  const graph::TensorId input = state->nodes.add({"picture", DataType::float32, input_shape});
  state->nodes.inputs = {{"picture", input}};
  return {std::move(state), input};
}

Image Image::Graph::add(graph::Node node, std::span<const Image> images, std::vector<graph::Tensor> constants) {
  for (const Image& image : images) {
    if (image.graph_ == nullptr) fail("an image was used after it was moved from");
    if (image.graph_ != images[0].graph_) fail("images from two calls of input_image() cannot be combined");
    node.inputs.push_back(image.tensor_);
  }
  graph::Graph& graph = images[0].graph_->nodes;
  for (graph::Tensor& constant : constants) {
    node.inputs.push_back(constant.constant ? graph.add(std::move(constant)) : graph::kNone);
  }
  node.name = format("step {}", graph.nodes.size() + 1);
  node.outputs = {graph.add({node.name})};
  ops::infer(graph, node);
  if (graph.tensor(node.outputs[0]).type != DataType::float32) fail("{} does not give an image of floats", node.op);
  graph.nodes.push_back(std::move(node));
  return {images[0].graph_, graph.nodes.back().outputs[0]};
}

graph::Graph Image::Graph::ending_at(const Image& result) {
  if (result.graph_ == nullptr) fail("an image was used after it was moved from");
  graph::Graph graph = result.graph_->nodes;
  graph.outputs = {{"result", result.tensor_}};
  return graph;
}

int Image::width() const { return static_cast<int>(graph_->nodes.tensor(tensor_).shape[3]); }
int Image::height() const { return static_cast<int>(graph_->nodes.tensor(tensor_).shape[2]); }
int Image::channels() const { return static_cast<int>(graph_->nodes.tensor(tensor_).shape[1]); }

Image input_image(Size size, Colour colour) {
  require_size(size, "a picture");
  const int channels = colour == Colour::grey ? 1 : 3;
  if (std::int64_t{size.width} * size.height > ops::kMaxElements / channels) {
    fail("a picture of {} x {} is beyond the limit of {} samples", size.width, size.height, ops::kMaxElements);
  }
  return Image::Graph::start({1, channels, size.height, size.width});
}

Image operator+(const Image& a, const Image& b) { return combine("Add", a, b); }
Image operator-(const Image& a, const Image& b) { return combine("Sub", a, b); }
Image operator*(const Image& a, const Image& b) { return combine("Mul", a, b); }
Image operator/(const Image& a, const Image& b) { return combine("Div", a, b); }
Image minimum(const Image& a, const Image& b) { return combine("Min", a, b); }
Image maximum(const Image& a, const Image& b) { return combine("Max", a, b); }

Image operator+(const Image& image, float value) { return add("Add", image, {graph::scalar_tensor(value)}); }
Image operator-(const Image& image, float value) { return add("Sub", image, {graph::scalar_tensor(value)}); }
Image operator-(float value, const Image& image) { return add("Neg", image) + value; }
Image operator*(const Image& image, float value) { return add("Mul", image, {graph::scalar_tensor(value)}); }
Image operator/(const Image& image, float value) { return add("Div", image, {graph::scalar_tensor(value)}); }

Image clamp(const Image& image, float least, float most) {
  if (!(least <= most)) fail("cannot clamp from {} to {}", least, most);
  return add("Clip", image, {graph::scalar_tensor(least), graph::scalar_tensor(most)});
}

Image map(std::string_view function, const Image& image) {
  if (!ops::UnaryFunction::of({.op = std::string(function)})) {
    fail("\"{}\" is not one of ONNX's functions of a single value", function);
  }
  return add(function, image);
}

Image filter(const Image& image, Size kernel, std::span<const float> weights, Border border) {
  require_kernel(kernel, false);
  floats({kernel.height, kernel.width}, weights, "weights");
  std::vector<float> repeated;
  for (int i = 0; i < image.channels(); ++i) repeated.insert(repeated.end(), weights.begin(), weights.end());
  return add_convolution(image, kernel, border,
                         {floats({image.channels(), 1, kernel.height, kernel.width}, repeated, "weights")},
                         {{"group", image.channels()}});
}

Image gaussian_blur(const Image& image, int side, float sigma, Border border) {
  require_kernel({side, side}, true);
  if (!(sigma > 0)) fail("sigma must be positive, not {}", sigma);
  std::vector<float> weights;
  for (int i = -side / 2; i <= side / 2; ++i) {
    const double deviations = i / double{sigma};
    weights.push_back(static_cast<float>(std::exp(-deviations * deviations / 2)));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (float& weight : weights) weight = static_cast<float>(weight / total);
  return filter(filter(image, {side, 1}, weights, border), {1, side}, weights, border);
}

Image dilate(const Image& image, Size window) {
  require_kernel(window, true);
  const auto pass = [](const Image& from, Size line) {
    return add("MaxPool", from, {}, {{"kernel_shape", Integers{line.height, line.width}}, {"pads", margins_of(line)}});
  };
  return pass(pass(image, {window.width, 1}), {1, window.height});
}

Image erode(const Image& image, Size window) { return add("Neg", dilate(add("Neg", image), window)); }

Image convolve(const Image& image, const Convolution& convolution) {
  const Size kernel = convolution.kernel;
  require_kernel(kernel, false);
  if (convolution.outputs < 1) fail("a convolution cannot have {} outputs", convolution.outputs);
  std::vector<graph::Tensor> constants{
      floats({convolution.outputs, image.channels(), kernel.height, kernel.width}, convolution.weights, "weights")};
  if (!convolution.bias.empty()) constants.push_back(floats({convolution.outputs}, convolution.bias, "biases"));
  return add_convolution(image, kernel, convolution.border, std::move(constants),
                         {{"strides", Integers(2, convolution.stride)}});
}

Image resize(const Image& image, Size size, Interpolation interpolation) {
  require_size(size, "an image");
  Attributes attributes{{"mode", "linear"}};
  if (interpolation == Interpolation::nearest) {
    attributes = {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}};
  }
  return add("Resize", image, {{}, {}, list({1, image.channels(), size.height, size.width})}, std::move(attributes));
}

Image crop(const Image& image, int left, int top, Size size) {
  require_size(size, "an image");
  if (left < 0 || top < 0 || size.width > image.width() - left || size.height > image.height() - top) {
    fail("{} x {} at ({}, {}) is not inside an image of {} x {}", size.width, size.height, left, top, image.width(),
         image.height());
  }
  return add("Slice", image, {list({top, left}), list({top + size.height, left + size.width}), list({2, 3})});
}

Image channel(const Image& image, int index) {
  if (index < 0 || index >= image.channels()) fail("there is no channel {} in an image of {}", index, image.channels());
  return add("Slice", image, {list({index}), list({index + 1}), list({1})});
}

Image merge(const std::vector<Image>& images) {
  if (images.empty()) fail("there are no images to merge");
  return Image::Graph::add({.op = "Concat", .attributes = {{"axis", 1}}}, images, {});
}

}  // namespace thimble::experimental
