#include "random_quantised_graph.h"

#include <bit>
#include <cmath>

#include "thimble/error.h"

namespace thimble::testing {
namespace {

using graph::kNone;
using graph::Shape;
using graph::TensorId;

constexpr std::int64_t kMostQuantisedElements = 20'000;
constexpr std::int64_t kMostQuantisedProducts = 500'000;
// With more, a sum could need more than a float's 24 bits.
constexpr std::int64_t kMostFanIn = 300;

class QuantisedGenerator {
 public:
  explicit QuantisedGenerator(std::uint64_t seed) : dice_(seed) {}

  TestGraph generate() {
    const auto side = [&] { return dice_.one_in(6) ? dice_.between(1, 4) : dice_.between(5, 25); };
    images_ = {rounded(test_.input({dice_.one_in(5) ? 2 : 1, channels(), side(), side()}))};
    for (auto steps = dice_.between(3, 10); steps > 0; --steps) grow();
    for (std::size_t i = 1; i + 1 < images_.size(); ++i) {
      if (dice_.one_in(8)) test_.output(images_[i]);
    }
    // A head's last layer leaves in floats. With a window of one pixel it suits any image, but may be too much work.
    try {
      test_.output(dice_.one_in(5) ? dense(images_.back()) : convolve(images_.back(), channels(), 1, {1, 1}, {}));
    } catch (const Error&) {
      test_.output(images_.back());
    }
    return test_;
  }

 private:
  using Step = TensorId (QuantisedGenerator::*)(TensorId);

  void grow() {
    const Step step =
        dice_.pick<Step>({&QuantisedGenerator::convolution, &QuantisedGenerator::convolution,
                          &QuantisedGenerator::same_size, &QuantisedGenerator::residual, &QuantisedGenerator::joined,
                          &QuantisedGenerator::joined, &QuantisedGenerator::slice, &QuantisedGenerator::pool,
                          &QuantisedGenerator::upsampled, &QuantisedGenerator::transposed, &QuantisedGenerator::pad,
                          &QuantisedGenerator::gate, &QuantisedGenerator::whole});
    try {
      const TensorId result =
          (this->*step)(images_[dice_.one_in(4) ? dice_.between(0, std::ssize(images_) - 1) : images_.size() - 1]);
      const std::int64_t count = test_.shape(result).element_count();
      if (count > 0 && count <= kMostQuantisedElements) images_.push_back(result);
    } catch (const Error&) {
      return;
    }
  }

  std::int64_t channels() { return dice_.pick<std::int64_t>({1, 3, 3, 4, 7, 8, 12, 16, 17, 24, 32, 50}); }

  // Half of the time it is one grid that many tensors share, so that Concat is a view.
  TensorId rounded(TensorId x) {
    const bool is_common = dice_.one_in(2);
    const bool is_signed = !is_common && dice_.one_in(3);
    const TensorId scale = test_.scalar(is_common ? 0x1p-5F : dice_.pick({0x1p-4F, 0x1p-5F, 0x1p-6F}));
    const std::int64_t zero = is_common ? 101 : dice_.between(0, 200) - (is_signed ? 128 : 0);
    const TensorId zero_point = test_.constant(integers({}, {zero}, is_signed ? DataType::int8 : DataType::uint8));
    return test_.node("DequantizeLinear", {test_.node("QuantizeLinear", {x, scale, zero_point}), scale, zero_point});
  }

  TensorId fractions(const Shape& shape, std::initializer_list<float> choices) {
    Floats values(shape.element_count());
    for (float& value : values) value = dice_.pick(choices);
    return test_.constant(floats(shape, values));
  }

  TensorId bias(std::int64_t outputs) {
    return dice_.one_in(4) ? kNone : fractions({outputs}, {-0.5F, -0.125F, 0.25F, 1});
  }

  // Signed or not, with zero points or none, by filter or not, of 7 bits or 8; and now and then left in floats.
  TensorId weights(const Shape& shape, int axis) {
    const std::int64_t fan_in = shape.element_count() / shape[axis];
    if (fan_in > kMostFanIn) throw Error("too long a sum");
    const float unit = std::ldexp(0x1p-6F, -static_cast<int>(std::bit_width(static_cast<std::uint64_t>(fan_in))) / 2);
    if (dice_.one_in(8)) return fractions(shape, {-64 * unit, -unit, 0, 8 * unit, 48 * unit});

    const DataType type = dice_.one_in(3) ? DataType::uint8 : DataType::int8;
    const std::int64_t middle = type == DataType::uint8 ? 128 : 0;
    const std::int64_t most = dice_.pick({64, 128});
    Integers levels(shape.element_count());
    for (std::int64_t& level : levels) level = middle + dice_.between(-most, most - 1) / dice_.pick({1, 2, 4});
    const Shape numbers = dice_.one_in(3) ? Shape{} : Shape{shape[axis]};
    Integers zero_points(numbers.element_count(), middle);
    for (std::int64_t& zero : zero_points)
      zero += dice_.one_in(3) && type == DataType::uint8 ? dice_.between(-20, 20) : 0;
    return test_.node("DequantizeLinear",
                      {test_.constant(integers(shape, levels, type)), fractions(numbers, {unit, 2 * unit}),
                       test_.constant(integers(numbers, zero_points, type))},
                      {{"axis", axis}});
  }

  TensorId convolve(TensorId x, std::int64_t outputs, std::int64_t groups, const Integers& kernel, Attributes window) {
    const Shape shape = test_.shape(x);
    const Shape filters{outputs, shape[1] / groups, kernel[0], kernel[1]};
    if (filters.element_count() * shape[0] * shape[2] * shape[3] > kMostQuantisedProducts) throw Error("too much work");
    window.emplace_back("group", groups);
    return test_.node("Conv", {x, weights(filters, 0), bias(outputs)}, std::move(window));
  }

  TensorId activated(TensorId x) {
    // As ONNX Runtime's quantiser writes SiLU, which becomes a table.
    if (dice_.one_in(5)) {
      x = rounded(x);
      return test_.node("Mul", {x, rounded(test_.node("Sigmoid", {x}))});
    }
    if (dice_.one_in(8)) x = rounded(x);
    if (dice_.one_in(4))
      x = test_.node("Relu", {x});
    else if (dice_.one_in(4))
      x = test_.node("Clip", {x, test_.scalar(-0.5F), test_.scalar(1.25F)});
    else if (dice_.one_in(4))
      x = test_.node("LeakyRelu", {x}, {{"alpha", dice_.pick({0.25F, 2.0F})}});
    else if (dice_.one_in(4))
      x = test_.node("Abs", {x});
    return dice_.one_in(2) ? test_.node("Mul", {x, fractions({test_.shape(x)[1], 1, 1}, {0.5F, 1, 2})}) : x;
  }

  TensorId convolution(TensorId x) {
    const std::int64_t inputs = test_.shape(x)[1];
    const auto groups = dice_.pick<std::int64_t>({1, 1, inputs, inputs % 2 == 0 ? 2 : 1});
    const std::int64_t outputs = groups == inputs ? inputs : groups * dice_.between(1, 70 / groups);
    const Integers kernel{dice_.between(1, 4), dice_.between(1, 4)};
    const auto few = [&](std::int64_t least) { return dice_.between(least, 2); };
    return rounded(activated(convolve(x, outputs, groups, kernel,
                                      {{"strides", Integers{few(1), few(1)}},
                                       {"dilations", Integers(2, dice_.pick({1, 1, 1, 2}))},
                                       {"pads", Integers{few(0), few(0), few(0), few(0)}}})));
  }

  TensorId unrounded_same_size(TensorId x, std::int64_t outputs) {
    const std::int64_t reach = dice_.between(0, 1);
    return activated(convolve(x, outputs, 1, Integers(2, 2 * reach + 1), {{"pads", Integers(4, reach)}}));
  }

  TensorId same_size(TensorId x) { return rounded(unrounded_same_size(x, channels())); }

  TensorId residual(TensorId x) {
    return rounded(
        test_.node(dice_.pick({"Add", "Add", "Add", "Sub"}), {x, unrounded_same_size(x, test_.shape(x)[1])}));
  }

  TensorId joined(TensorId x) {
    const TensorId both = test_.node("Concat", {same_size(x), dice_.one_in(2) ? x : same_size(x)}, {{"axis", 1}});
    return dice_.one_in(2) ? rounded(both) : both;
  }

  TensorId slice(TensorId x) {
    const std::int64_t axis = dice_.pick({1, 1, 2, 3});
    return test_.node("Slice", {x, test_.list({dice_.between(0, test_.shape(x)[static_cast<int>(axis)] / 2)}),
                                test_.list({dice_.pick<std::int64_t>({INT64_MAX, -1})}), test_.list({axis}),
                                test_.list({axis == 1 ? 1 : dice_.between(1, 2)})});
  }

  TensorId pool(TensorId x) {
    const Attributes window{{"kernel_shape", Integers{2, 2}}, {"strides", Integers(2, dice_.between(1, 2))}};
    if (dice_.one_in(2)) return rounded(test_.node("AveragePool", {x}, window));
    return test_.node("MaxPool", {x}, {{"kernel_shape", Integers{3, 5}}, {"pads", Integers{1, 2, 1, 2}}});
  }

  TensorId upsampled(TensorId x) {
    return test_.node("Resize", {x, kNone, test_.constant(floats({4}, {1, 1, 2, dice_.pick({2.0F, 2.0F, 3.0F})}))},
                      {{"nearest_mode", "floor"}, {"coordinate_transformation_mode", "asymmetric"}});
  }

  TensorId transposed(TensorId x) {
    const auto outputs = dice_.between(1, 9);
    const auto pad = [&] { return dice_.between(0, 1); };
    const TensorId filters = weights({test_.shape(x)[1], outputs, dice_.between(2, 4), dice_.between(2, 4)}, 1);
    return rounded(activated(test_.node("ConvTranspose", {x, filters, bias(outputs)},
                                        {{"strides", Integers(2, dice_.pick({2, 2, 3}))},
                                         {"pads", Integers{pad(), pad(), pad(), pad()}},
                                         {"output_padding", Integers{pad(), 0}}})));
  }

  TensorId pad(TensorId x) {
    const TensorId padded =
        test_.node("Pad", {x, test_.list({0, 0, 1, 2, 0, 0, 0, 1}), test_.scalar(dice_.pick({0.0F, 0.25F, 0x1p-7F}))},
                   {{"mode", dice_.pick({"constant", "edge"})}});
    return dice_.one_in(2) ? rounded(padded) : padded;
  }

  TensorId gate(TensorId x) {
    const TensorId pooled = test_.node("GlobalMaxPool", {x});
    return rounded(
        test_.node("Mul", {x, rounded(convolve(pooled, dice_.one_in(2) ? 1 : test_.shape(x)[1], 1, {1, 1}, {}))}));
  }

  TensorId whole(TensorId x) {
    const Shape shape = test_.shape(x);
    if (dice_.one_in(2)) return test_.node("Transpose", {x}, {{"perm", Integers{0, 1, 3, 2}}});
    return rounded(test_.node("Reshape", {x, test_.list({shape[0], shape[1], shape[3], shape[2]})}));
  }

  TensorId dense(TensorId x) {
    const TensorId features = test_.node("Flatten", {test_.node("GlobalMaxPool", {x})});
    const std::int64_t hidden = channels();
    const TensorId first = test_.node("MatMul", {features, weights({test_.shape(x)[1], hidden}, 1)});
    return test_.node("Gemm", {rounded(first), weights({5, hidden}, 0), bias(5)}, {{"transB", 1}});
  }

  Dice dice_;
  TestGraph test_;
  std::vector<TensorId> images_;
};

}  // namespace

TestGraph make_random_quantised_graph(std::uint64_t seed) { return QuantisedGenerator(seed).generate(); }

}  // namespace thimble::testing
