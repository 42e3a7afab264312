// The corners that ONNX's own node tests leave out, and the errors for nodes that make no sense.
#include <gtest/gtest.h>

#include "ops/evaluate.h"
#include "support/errors.h"
#include "support/test_graph.h"

namespace thimble::ops {
namespace {

using namespace thimble::testing;
using graph::Shape;

// Stands for an operand that is left out.
Value absent() { return {}; }

Value list(const Integers& values) { return integers({std::ssize(values)}, values); }

Value counting(const Shape& shape) {
  Floats values(shape.element_count());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  return floats(shape, values);
}

Value run(const std::string& op, const std::vector<Value>& inputs, Attributes attributes = {}, int output = 0) {
  TestGraph test;
  std::vector<graph::TensorId> ids;
  ids.reserve(inputs.size());
  for (const Value& input : inputs) {
    ids.push_back(input.bytes.empty() && input.shape.rank() == 0 ? graph::kNone : test.constant(input));
  }
  test.output(test.nodes(op, output + 1, ids, std::move(attributes))[output]);
  return interpret(test.graph, {})[0];
}

TEST(Arithmetic, BroadcastsBothOperands) {
  const Value sum = run("Sub", {floats({2, 1}, {10, 20}), floats({3}, {1, 2, 3})});
  EXPECT_EQ(sum.shape, (Shape{2, 3}));
  EXPECT_EQ(as_floats(sum), (Floats{9, 8, 7, 19, 18, 17}));
}

TEST(Arithmetic, IsExactForIntegersThatADoubleCannotHold) {
  constexpr std::int64_t kLarge = (std::int64_t{1} << 60) + 1;
  EXPECT_EQ(as_integers(run("Add", {list({kLarge}), list({2})})), Integers{kLarge + 2});
  EXPECT_EQ(as_integers(run("Neg", {list({kLarge})})), Integers{-kLarge});
  EXPECT_EQ(as_integers(run("ReduceSum", {list({kLarge, 2})})), Integers{kLarge + 2});
  EXPECT_EQ(as_integers(run("Less", {list({kLarge}), list({kLarge + 1})})), Integers{1});
  const Value top = integers({1}, {-1}, DataType::uint64);
  EXPECT_EQ(as_integers(run("Greater", {top, integers({1}, {1}, DataType::uint64)})), Integers{1});
}

TEST(Arithmetic, IntegerDivisionTruncatesAndNeverTraps) {
  EXPECT_EQ(as_integers(run("Div", {list({-7, 7, INT64_MIN}), list({2, -2, -1})})), (Integers{-3, -3, INT64_MIN}));
  EXPECT_EQ(as_integers(run("Mod", {list({-7, 7}), list({2, -2})})), (Integers{1, -1}));
  EXPECT_ERROR(run("Div", {list({1}), list({0})}), "divided by zero");
}

TEST(Slice, ClampsItsLimitsInBothDirections) {
  const auto slice = [](std::int64_t start, std::int64_t end, std::int64_t step) {
    return as_floats(run("Slice", {counting({5}), list({start}), list({end}), absent(), list({step})}));
  };
  EXPECT_EQ(slice(INT64_MIN, INT64_MAX, 2), (Floats{0, 2, 4}));
  EXPECT_EQ(slice(INT64_MAX, INT64_MIN, -2), (Floats{4, 2, 0}));
  EXPECT_EQ(slice(-1, INT64_MIN, INT64_MIN), Floats{4});
  EXPECT_EQ(slice(3, 1, 1), Floats{});
}

TEST(Pad, CropsBeforeItMirrorsAndMirrorsRepeatedly) {
  const auto pad = [](const char* mode, const Integers& pads) {
    return as_floats(run("Pad", {counting({4}), list(pads)}, {{"mode", mode}}));
  };
  EXPECT_EQ(pad("reflect", {-1, 5}), (Floats{1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(pad("wrap", {3, -2}), (Floats{1, 0, 1, 0, 1}));
  EXPECT_EQ(pad("edge", {1, 1}), (Floats{0, 0, 1, 2, 3, 3}));
  EXPECT_EQ(pad("constant", {-6, 3}), Floats{0});
}

TEST(Pool, CeilModeDropsAWindowThatStartsInThePadding) {
  const Attributes window{
      {"kernel_shape", Integers{2}}, {"strides", Integers{2}}, {"pads", Integers{1, 1}}, {"ceil_mode", 1}};
  EXPECT_EQ(as_floats(run("MaxPool", {counting({1, 1, 5})}, window)), (Floats{0, 2, 4}));
}

TEST(Pool, AverageCountsPaddingButNotWhatCeilModeAdds) {
  const Attributes window{{"kernel_shape", Integers{3}},
                          {"strides", Integers{2}},
                          {"pads", Integers{1, 0}},
                          {"ceil_mode", 1},
                          {"count_include_pad", 1}};
  EXPECT_EQ(as_floats(run("AveragePool", {floats({1, 1, 5}, {3, 3, 3, 3, 3})}, window)), (Floats{2, 3, 3}));
}

TEST(Resize, AScaleThatIsNotExactInFloatStillGivesTheWholeSize) {
  EXPECT_EQ(run("Resize", {counting({10}), absent(), floats({1}, {0.7F})}).shape, Shape{7});
}

TEST(Resize, RoundsEightBitPixels) {
  const Value pixels = integers({2}, {0, 255}, DataType::uint8);
  EXPECT_EQ(as_integers(run("Resize", {pixels, absent(), absent(), list({4})}, {{"mode", "linear"}})),
            (Integers{0, 64, 191, 255}));
}

TEST(TopK, PutsTheEarlierOfEqualsFirst) {
  const std::vector<Value> inputs{floats({6}, {1, 5, 3, 5, 1, 3}), list({3})};
  EXPECT_EQ(as_integers(run("TopK", inputs, {}, 1)), (Integers{1, 3, 2}));
  EXPECT_EQ(as_integers(run("TopK", inputs, {{"largest", 0}}, 1)), (Integers{0, 4, 2}));
}

TEST(FakeQuantize, RoundsTiesToEvenAndClamps) {
  const Attributes levels{{"scale", 0.5F}, {"zero_point", 3}, {"min", 0}, {"max", 7}};
  EXPECT_EQ(as_floats(run("FakeQuantize", {floats({5}, {-9, 0.25F, 0.75F, 1.25F, 9})}, levels)),
            (Floats{-1.5F, 0, 1, 1, 2}));
}

TEST(DynamicFakeQuantize, EqualsDynamicQuantisationAndBack) {
  const Value x = Dice(1).tensor({3, 50}, 4);
  const auto part = [&](int output) { return run("DynamicQuantizeLinear", {x}, {}, output); };
  EXPECT_EQ(as_floats(run("DynamicFakeQuantize", {x})),
            as_floats(run("DequantizeLinear", {part(0), part(1), part(2)})));
}

TEST(Errors, NameTheNodeAndTheCause) {
  const Value image = counting({1, 2, 4, 4});
  EXPECT_ERROR(run("Add", {counting({2}), counting({3})}), "node \"n0\" (Add): the shapes 2 and 3 do not broadcast");
  EXPECT_ERROR(run("Add", {counting({2}), list({1, 2})}), "input 1 is int64, and must be float32");
  EXPECT_ERROR(run("Add", {image}), "input 1 is missing");
  EXPECT_ERROR(run("Fourier", {image}), "not implemented");
  EXPECT_ERROR(run("Pad", {image, list({0, 0, 0, 0, 0, 0, 0, 0})}, {{"mode", "symmetric"}}),
               "the mode \"symmetric\" is not");
  EXPECT_ERROR(run("Conv", {image, counting({1, 3, 1, 1})}), "do not suit an input of 1x2x4x4");
  EXPECT_ERROR(run("Conv", {image, counting({1, 2, 1, 1})}, {{"strides", Integers{0, 1}}}), "strides is 0");
  EXPECT_ERROR(run("MaxPool", {image}, {{"kernel_shape", Integers{5, 5}}}), "does not fit");
  EXPECT_ERROR(run("Transpose", {image}, {{"perm", Integers{0, 1, 2, 2}}}), "axis 2 is named twice");
  EXPECT_ERROR(run("Reshape", {image, list({5, -1})}), "cannot reshape 1x2x4x4");
  EXPECT_ERROR(run("Gather", {image, list({2})}, {{"axis", 1}}), "the index 2 is outside an axis of size 2");
}

TEST(Errors, RecurrentLayersAndAttentionCheckTheirOperands) {
  const Value steps = counting({2, 1, 3});
  const Value weights = counting({1, 4, 3});
  const Value square = counting({1, 4, 4});
  EXPECT_ERROR(run("LSTM", {steps, weights, square}), "input 1 is 1x4x3, and must be 1x16x3");
  EXPECT_ERROR(run("RNN", {steps, weights, square, absent(), list({3})}), "length is 3, and there are 2 steps");
  EXPECT_ERROR(run("RNN", {steps, weights, square}, {{"activations", "Sine"}}), "the activation \"Sine\" is not");
  EXPECT_ERROR(run("Attention", {steps, steps, steps}), "2x1x3 cannot have 0 heads");
  const Value heads = counting({1, 2, 4, 4});
  EXPECT_ERROR(run("Attention", {heads, heads, counting({1, 2, 5, 4})}), "do not suit queries of 1x2x4x4");
  EXPECT_ERROR(run("Attention", {heads, heads, heads, counting({3, 4})}), "do not broadcast");
  EXPECT_ERROR(run("Attention", {heads, heads, heads, absent(), absent(), absent(), list({5})}), "there are 4");
  EXPECT_ERROR(run("AffineGrid", {counting({1, 2, 3}), list({1, 1, 2, 2, 2})}), "do not suit a size of 1x1x2x2x2");
  EXPECT_ERROR(run("If", {integers({}, {1}, DataType::boolean), steps, heads}), "one number of axes");
}

TEST(Errors, AHugeResultIsRefusedBeforeItIsAllocated) {
  const Value one = counting({1, 1});
  EXPECT_ERROR(run("Expand", {one, list({1 << 20, 1 << 20})}), "the limit is");
  EXPECT_ERROR(run("Tile", {one, list({INT64_MAX, 2})}), "the limit is");
  EXPECT_ERROR(run("Range", {list({0}), list({INT64_MAX}), list({1})}), "the limit");
  EXPECT_ERROR(run("Resize", {one, absent(), floats({2}, {1, 1e30F})}), "cannot resize");
  EXPECT_ERROR(run("Pad", {one, list({0, INT64_MAX, 0, 0})}), "out of range");
}

}  // namespace
}  // namespace thimble::ops
