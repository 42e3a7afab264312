// A program is values, so what lowering made of a graph can be read straight off it.
#include "program/lower.h"

#include <gtest/gtest.h>

#include <cmath>

#include "passes/fold.h"
#include "passes/simplify.h"
#include "support/test_graph.h"

namespace thimble::program {
namespace {

using namespace thimble::testing;
using graph::TensorId;

class Lowering : public ::testing::Test {
 protected:
  TensorId convolve(TensorId source, std::int64_t outputs, std::int64_t stride = 1) {
    const TensorId weights = test.constant(dice.tensor({outputs, test.shape(source)[1], 1, 1}));
    return test.node("Conv", {source, weights}, {{"strides", Integers(2, stride)}});
  }

  Program lowered(TensorId output) {
    test.output(output);
    graph::Graph graph = test.graph;
    passes::simplify(graph);
    return lower(passes::specialise(graph, test.input_shapes()), nullptr, {});
  }

  Dice dice{1};
  TestGraph test;
  const TensorId input = test.input({1, 32, 40, 40});
};

TEST_F(Lowering, FusesActivationsAndResidualsAndCopiesNothingForConcatOrUpsampling) {
  const TensorId sums = convolve(input, 32);
  const TensorId block = test.node("Add", {input, test.node("Mul", {sums, test.node("Sigmoid", {sums})})});
  const TensorId doubled = test.constant(floats({4}, {1, 1, 2, 2}));
  const TensorId up = test.node("Resize", {convolve(block, 64, 2), graph::kNone, doubled});
  const TensorId half = test.node("Slice", {block, test.list({16}), test.list({32}), test.list({1})});
  const Program program = lowered(convolve(test.node("Concat", {up, half}, {{"axis", std::int64_t{1}}}), 8));

  ASSERT_EQ(program.stages.size(), 5U);
  const conv::View& stored_input = std::get<FromWhole>(program.stages[0].operation).output;
  const auto& residual = std::get<Conv>(program.stages[1].operation);
  EXPECT_EQ(program.stages[1].operators, "Conv+Sigmoid+Mul+Add");
  ASSERT_EQ(residual.epilogue.size(), 2U);
  EXPECT_EQ(std::get<Apply>(residual.epilogue[0]).function.function, kernels::Function::silu);
  EXPECT_EQ(std::get<WithImage>(residual.epilogue[1]).image.segments[0].first_row, stored_input.segments[0].first_row);

  const std::vector<conv::Segment>& joined = std::get<Conv>(program.stages[3].operation).input.segments;
  ASSERT_EQ(joined.size(), 2U);
  EXPECT_EQ(joined[0].first_row, program.stages[2].output()->segments[0].first_row);
  EXPECT_EQ(std::tuple(joined[0].channels, joined[0].pixel_stride_bytes, joined[0].shift_x), std::tuple(64, 256, 1));
  EXPECT_EQ(joined[1].first_row, residual.output.segments[0].first_row);
  EXPECT_EQ(std::tuple(joined[1].channels, joined[1].offset_bytes, joined[1].pixel_stride_bytes),
            std::tuple(16, 64, 128));
  EXPECT_EQ(std::get<ToWhole>(program.stages[4].operation).output_row, program.outputs.at(0).row);
}

TEST_F(Lowering, AChannelShuffleAndAChannelMultiplierStayInBands) {
  const TensorId grouped = test.node("Reshape", {convolve(input, 6), test.list({1, 2, 3, 40, 40})});
  const TensorId swapped = test.node("Transpose", {grouped}, {{"perm", Integers{0, 2, 1, 3, 4}}});
  const TensorId shuffled = test.node("Reshape", {swapped, test.list({1, -1, 40, 40})});
  const TensorId filters = test.constant(dice.tensor({24, 1, 3, 3}));
  const Program program = lowered(test.node("Conv", {shuffled, filters}, {{"group", std::int64_t{6}}}));

  ASSERT_EQ(program.stages.size(), 5U);
  EXPECT_EQ(std::get<PickChannels>(program.stages[2].operation).sources, (std::vector{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(std::get<Conv>(program.stages[3].operation).weights.layout, conv::Layout::depthwise);
}

TEST_F(Lowering, EachBufferHasItsTensorsType) {
  const Program program = lowered(test.node("ArgMax", {convolve(input, 8)}, {{"axis", std::int64_t{1}}}));
  EXPECT_EQ(program.buffers.holding(program.stages[1].output()->segments[0].first_row).element, conv::Element());
  const Buffer& output = program.buffers.holding(program.outputs.at(0).row);
  EXPECT_EQ(output.element.type, DataType::int64);
  EXPECT_EQ(output.row_bytes, 40 * 40 * sizeof(std::int64_t));
}

TEST_F(Lowering, ArithmeticOnAQuantisedTensorBecomesOneTable) {
  const TensorId scale = test.scalar(0.05F);
  const TensorId zero = test.constant(integers({}, {100}, DataType::uint8));
  const TensorId x =
      test.node("DequantizeLinear", {test.node("QuantizeLinear", {convolve(input, 8), scale, zero}), scale, zero});
  const Program program = lowered(test.node("Sub", {test.scalar(3), test.node("Mul", {x, test.node("Tanh", {x})})}));

  const Epilogue& epilogue = *program.stages.at(1).epilogue();
  ASSERT_EQ(epilogue.size(), 1U);
  for (const kernels::KernelSet* kernels : kernels::supported_sets()) {
    const std::vector<float> table = tabulate(std::get<LookUp>(epilogue[0]), *kernels);
    ASSERT_EQ(table.size(), 256U);
    for (int level = 0; level < 256; ++level) {
      const double value = (level - 100) * 0.05;
      EXPECT_NEAR(table[level], 3 - value * std::tanh(value), 1e-5) << kernels->name << " at " << level;
    }
  }
}

}  // namespace
}  // namespace thimble::program
