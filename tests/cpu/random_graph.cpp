#include "random_graph.h"

#include <algorithm>
#include <cmath>

#include "thimble/error.h"

namespace thimble::testing {
namespace {

using graph::kNone;
using graph::Shape;
using graph::TensorId;

// These keep the interpreter quick.
constexpr std::int64_t kMostElements = 40'000;
constexpr std::int64_t kMostProducts = 1'500'000;

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : dice_(seed) {}

  TestGraph generate() {
    const auto side = [&] { return dice_.one_in(6) ? dice_.between(1, 4) : dice_.between(5, 33); };
    const TensorId input = test_.input({dice_.one_in(4) ? dice_.between(2, 3) : 1, channels(), side(), side()});
    images_ = {dice_.one_in(6) ? quantised(input) : input};
    for (auto steps = dice_.between(2, 9); steps > 0; --steps) grow();
    if (images_.back() == input) images_.push_back(test_.node("Relu", {input}));
    test_.output(dice_.one_in(5) ? classifier(images_.back()) : images_.back());
    for (std::size_t i = 1; i + 1 < images_.size(); ++i) {
      if (dice_.one_in(5)) test_.output(images_[i]);
    }
    return test_;
  }

 private:
  using Step = TensorId (Generator::*)(TensorId);

  // Mostly extends the newest image, and sometimes starts a branch. A step that cannot apply is dropped.
  void grow() {
    const Step step =
        dice_.pick<Step>({&Generator::convolution, &Generator::convolution, &Generator::common_convolution,
                          &Generator::common_convolution, &Generator::halving, &Generator::pool, &Generator::activation,
                          &Generator::resize, &Generator::concatenation, &Generator::split, &Generator::slice,
                          &Generator::skip, &Generator::with_constant, &Generator::gate, &Generator::pad,
                          &Generator::pyramid, &Generator::channels_last, &Generator::whole});
    try {
      const TensorId result = (this->*step)(dice_.one_in(4) ? any_image() : images_.back());
      const std::int64_t count = test_.shape(result).element_count();
      if (count > 0 && count <= kMostElements) images_.push_back(result);
    } catch (const Error&) {
      return;
    }
  }

  std::int64_t channels() { return dice_.pick<std::int64_t>({1, 2, 3, 4, 7, 8, 12, 16, 17, 24, 32, 50}); }
  Integers pair(std::int64_t least, std::int64_t most) {
    return {dice_.between(least, most), dice_.between(least, most)};
  }
  TensorId weights(const Shape& shape, float magnitude = 1) { return test_.constant(dice_.tensor(shape, magnitude)); }
  TensorId any_image() { return images_[dice_.between(0, std::ssize(images_) - 1)]; }

  // Another image with x's extents, except perhaps along one axis; x itself if there is none.
  TensorId partner_of(TensorId x, int free_axis = -1) {
    for (int attempt = 0; attempt < 12; ++attempt) {
      const TensorId other = any_image();
      Shape shape = test_.shape(other);
      if (free_axis >= 0) shape[free_axis] = test_.shape(x)[free_axis];
      if (other != x && shape == test_.shape(x)) return other;
    }
    return x;
  }

  TensorId convolve(TensorId x, std::int64_t outputs, std::int64_t groups, const Integers& kernel, Attributes window) {
    const Shape shape = test_.shape(x);
    const std::int64_t fan_in = shape[1] / groups * kernel[0] * kernel[1];
    if (fan_in * outputs * shape[0] * shape[2] * shape[3] > kMostProducts) throw Error("too much work");
    const TensorId filters =
        weights({outputs, shape[1] / groups, kernel[0], kernel[1]}, 1.5F / std::sqrt(static_cast<float>(fan_in)));
    window.emplace_back("group", groups);
    return test_.node("Conv", {x, filters, dice_.one_in(4) ? kNone : weights({outputs})}, std::move(window));
  }

  Attributes window(const Integers& kernel, std::int64_t most_extra_padding) {
    Attributes attributes{{"strides", dice_.one_in(2) ? pair(1, 3) : Integers{1, 1}}};
    if (dice_.one_in(4)) attributes.emplace_back("dilations", pair(1, 3));
    Integers pads;
    for (int i = 0; i < 4; ++i) pads.push_back(dice_.between(0, kernel[i % 2] - 1 + most_extra_padding));
    if (dice_.one_in(5)) {
      attributes.emplace_back("auto_pad", dice_.pick({"SAME_UPPER", "SAME_LOWER", "VALID"}));
    } else {
      attributes.emplace_back("pads", pads);
    }
    return attributes;
  }

  TensorId convolution(TensorId x) {
    const std::int64_t inputs = test_.shape(x)[1];
    const std::int64_t groups =
        dice_.pick<std::int64_t>({1, 1, inputs, inputs % 2 == 0 ? 2 : 1, inputs % 4 == 0 ? 4 : 1});
    const std::int64_t outputs =
        groups == inputs && !dice_.one_in(3) ? inputs : groups * dice_.between(1, 40 / groups + 1);
    const Integers kernel = pair(1, 5);
    return convolve(x, outputs, groups, kernel, window(kernel, dice_.one_in(5) ? 3 : 0));
  }

  // Keeps the size, as most real layers do, which gives later steps something to join.
  TensorId common_convolution(TensorId x) {
    const std::int64_t reach = dice_.pick({0, 1, 1});
    const std::int64_t outputs = dice_.one_in(2) ? test_.shape(x)[1] : channels();
    const TensorId y = convolve(x, outputs, 1, Integers(2, 2 * reach + 1), {{"pads", Integers(4, reach)}});
    return dice_.one_in(2) ? activation(y) : y;
  }

  // The two layers of stride 2 that have a Winograd form, after a layer that gives them the channels for it.
  TensorId halving(TensorId x) {
    const bool is_stem = dice_.one_in(2);
    const std::int64_t side = is_stem ? 6 : 3;
    const auto pad = [&] { return dice_.between(0, side / 2); };
    return convolve(convolve(x, is_stem ? 3 : 33, 1, {1, 1}, {}), is_stem ? channels() : 32, 1, {side, side},
                    {{"strides", Integers{2, 2}}, {"pads", Integers{pad(), pad(), pad(), pad()}}});
  }

  TensorId pool(TensorId x) {
    const Integers kernel = pair(1, 5);
    Attributes attributes = window(kernel, 0);
    attributes.insert(attributes.end(), {{"kernel_shape", kernel}, {"ceil_mode", dice_.between(0, 1)}});
    // A dilated window can miss a small image altogether, and ONNX does not say what it then gives.
    const Shape shape = test_.shape(x);
    if (std::min(shape[2], shape[3]) < 3)
      std::erase_if(attributes, [](const auto& each) { return each.first == "dilations"; });
    if (dice_.one_in(2)) return test_.node("MaxPool", {x}, attributes);
    attributes.emplace_back("count_include_pad", dice_.between(0, 1));
    return test_.node("AveragePool", {x}, attributes);
  }

  TensorId activation(TensorId x) {
    if (dice_.one_in(4)) return test_.node("Mul", {x, test_.node("Sigmoid", {x})});
    if (dice_.one_in(12)) return test_.node("Mul", {test_.node("Tanh", {test_.node("Softplus", {x})}), x});
    if (dice_.one_in(12)) return test_.node("Pow", {test_.node("Tanh", {x}), test_.scalar(dice_.pick({2.0F, 3.0F}))});
    if (dice_.one_in(8))
      return test_.node("Clip", {x, test_.scalar(-0.5F), dice_.one_in(2) ? kNone : test_.scalar(0.75F)});
    return test_.node(dice_.pick({"Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Erf", "Gelu",
                                  "Neg", "Abs", "Elu", "Mish", "Selu", "Softplus", "Identity"}),
                      {x});
  }

  // Only the input is quantised: after inexact arithmetic, a value could fairly round to either of two levels.
  TensorId quantised(TensorId x) {
    if (dice_.one_in(3)) return test_.node("DynamicFakeQuantize", {x});
    const Attributes levels{{"scale", 0.007F}, {"zero_point", dice_.between(0, 255)}, {"min", 0}, {"max", 255}};
    return activation(test_.node("FakeQuantize", {x}, levels));
  }

  TensorId resize_to(TensorId x, const Shape& shape) {
    const Attributes attributes{{"mode", dice_.pick({"nearest", "nearest", "linear", "linear", "cubic"})},
                                {"nearest_mode", dice_.pick({"floor", "round_prefer_floor", "ceil"})},
                                {"coordinate_transformation_mode",
                                 dice_.pick({"asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"})}};
    return test_.node("Resize", {x, kNone, kNone, test_.list({shape.begin(), shape.end()})}, attributes);
  }

  TensorId resize(TensorId x) {
    const Shape shape = test_.shape(x);
    if (dice_.one_in(2)) return resize_to(x, {shape[0], shape[1], dice_.between(1, 30), dice_.between(1, 30)});
    const auto factor = [&] { return dice_.pick({1.0F, 2.0F, 2.0F, 2.0F, 3.0F, 4.0F}); };
    return test_.node("Resize", {x, kNone, test_.constant(floats({4}, {1, 1, factor(), factor()}))},
                      {{"nearest_mode", "floor"}, {"coordinate_transformation_mode", "asymmetric"}});
  }

  TensorId concatenation(TensorId x) {
    const int axis = dice_.pick({1, 1, 1, 1, 3, 2, 0});
    std::vector<TensorId> parts{x};
    for (auto more = dice_.between(1, 3); more > 0; --more) parts.push_back(partner_of(x, axis));
    std::swap(parts[0], parts[dice_.between(0, std::ssize(parts) - 1)]);
    return test_.node("Concat", parts, {{"axis", axis}});
  }

  TensorId split(TensorId x) {
    const int axis = dice_.pick({1, 1, 1, 3, 2});
    const std::int64_t extent = test_.shape(x)[axis];
    if (extent < 2) return x;
    const std::int64_t first = dice_.one_in(2) ? extent / 2 : dice_.between(1, extent - 1);
    const std::vector<TensorId> parts =
        test_.nodes("Split", 2, {x, test_.list({first, extent - first})}, {{"axis", axis}});
    const auto later = dice_.between(0, 1);
    images_.push_back(parts[1 - later]);
    return parts[later];
  }

  TensorId slice(TensorId x) {
    const std::int64_t axis = dice_.between(0, 3);
    const std::int64_t extent = test_.shape(x)[static_cast<int>(axis)];
    const std::int64_t start = dice_.between(0, extent / 2);
    const std::int64_t end = dice_.one_in(2) ? INT64_MAX : dice_.between(start + 1, extent);
    return test_.node("Slice", {x, test_.list({dice_.one_in(3) ? start - extent : start}), test_.list({end}),
                                test_.list({axis}), test_.list({dice_.pick({1, 1, 2, 2, 3})})});
  }

  TensorId combine(TensorId a, TensorId b) {
    if (dice_.one_in(2)) std::swap(a, b);
    return test_.node(dice_.pick({"Add", "Add", "Sub", "Mul", "Max", "Min"}), {a, b});
  }

  TensorId skip(TensorId x) { return combine(x, dice_.one_in(2) ? partner_of(x) : common_convolution(x)); }

  TensorId with_constant(TensorId x) {
    const Shape shape = test_.shape(x);
    const Shape per_channel{shape[1]};
    if (dice_.one_in(5)) {
      const TensorId variance = test_.node("Exp", {weights(per_channel)});
      return test_.node("BatchNormalization",
                        {x, weights(per_channel), weights(per_channel), weights(per_channel), variance});
    }
    const Shape other =
        dice_.pick<Shape>({{}, {shape[1], 1, 1}, {1, shape[1], 1, 1}, {shape[3]}, {shape[2], 1}, shape});
    if (dice_.one_in(6)) return test_.node("PRelu", {x, weights(other)});
    if (dice_.one_in(6)) return test_.node("Div", {x, test_.node("Exp", {weights(other)})});
    return combine(x, weights(other));
  }

  // Squeeze and excitation, and its relatives along the other axes.
  TensorId gate(TensorId x) {
    if (dice_.one_in(3)) {
      const TensorId pooled = test_.node(dice_.pick({"GlobalAveragePool", "GlobalMaxPool"}), {x});
      return combine(x, convolve(pooled, test_.shape(x)[1], 1, {1, 1}, {}));
    }
    const Integers axes = dice_.pick<Integers>({{2, 3}, {1}, {2}, {3}, {0}});
    return combine(x, test_.node(dice_.pick({"ReduceMean", "ReduceMax"}), {x, test_.list(axes)}));
  }

  TensorId pad(TensorId x) {
    Integers pads(8);
    for (const int i : {2, 3, 6, 7}) pads[i] = dice_.between(dice_.one_in(20) ? -1 : 0, 4);
    return test_.node("Pad", {x, test_.list(pads), dice_.one_in(2) ? kNone : test_.scalar(0.5F)},
                      {{"mode", dice_.pick({"constant", "constant", "reflect", "reflect", "edge", "wrap"})}});
  }

  // Down and up again, joined with what went in: rows must wait for a much slower path.
  TensorId pyramid(TensorId x) {
    Shape shape = test_.shape(x);
    const TensorId small = convolve(x, channels(), 1, {3, 3}, {{"strides", Integers{2, 2}}, {"pads", Integers(4, 1)}});
    const TensorId deep = common_convolution(small);
    shape[1] = test_.shape(deep)[1];
    return test_.node("Concat", {resize_to(deep, shape), x}, {{"axis", 1}});
  }

  TensorId channels_last(TensorId x) {
    const TensorId turned = test_.node("Transpose", {x}, {{"perm", Integers{0, 2, 3, 1}}});
    const Step step = dice_.pick<Step>({&Generator::activation, &Generator::with_constant, &Generator::concatenation,
                                        &Generator::slice, &Generator::split, &Generator::dense});
    return test_.node("Transpose", {(this->*step)(turned)}, {{"perm", Integers{0, 3, 1, 2}}});
  }

  TensorId dense(TensorId x) {
    const Shape shape = test_.shape(x);
    const std::int64_t depth = shape[shape.rank() - 1];
    const std::int64_t outputs = channels();
    const TensorId matrix = weights({depth, outputs}, 1.5F / std::sqrt(static_cast<float>(depth)));
    return activation(test_.node("Add", {test_.node("MatMul", {x, matrix}), weights({outputs})}));
  }

  // Operators that need all of their input.
  TensorId whole(TensorId x) {
    const Shape shape = test_.shape(x);
    if (dice_.one_in(4)) return test_.node("Softmax", {x}, {{"axis", dice_.between(1, 3)}});
    if (dice_.one_in(4)) return test_.node("Transpose", {x}, {{"perm", Integers{0, 1, 3, 2}}});
    if (dice_.one_in(4)) {
      const std::int64_t side = dice_.between(2, 3);
      const TensorId filters = weights({shape[1], channels(), side, side}, 1 / std::sqrt(static_cast<float>(shape[1])));
      return test_.node("ConvTranspose", {x, filters}, {{"strides", Integers{2, 2}}});
    }
    const std::int64_t groups = shape[1] % 2 == 0 ? 2 : 1;
    const TensorId grouped = test_.node("Reshape", {x, test_.list({shape[0], groups, -1, shape[2], shape[3]})});
    const TensorId shuffled = test_.node("Transpose", {grouped}, {{"perm", Integers{0, 2, 1, 3, 4}}});
    return test_.node("Reshape", {shuffled, test_.list({shape.begin(), shape.end()})});
  }

  TensorId classifier(TensorId x) {
    const TensorId features = test_.node("Flatten", {test_.node("GlobalAveragePool", {x})});
    if (dice_.one_in(2)) return dense(features);
    const std::int64_t classes = channels();
    return test_.node("Gemm", {features, weights({classes, test_.shape(x)[1]}, 0.3F), weights({classes})},
                      {{"transB", 1}, {"beta", dice_.pick({1.0F, 0.5F})}});
  }

  Dice dice_;
  TestGraph test_;
  std::vector<TensorId> images_;
};

}  // namespace

TestGraph make_random_graph(std::uint64_t seed) { return Generator(seed).generate(); }

}  // namespace thimble::testing
