#include "passes/simplify.h"

#include <gtest/gtest.h>

#include <numbers>

#include "ops/interpreter.h"
#include "support/graph_sketch.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::TensorId;
using testing::Integers;
using testing::operators_of;

// The last output.
ops::Value run(const graph::Graph& graph) {
  return ops::interpret(graph, {testing::Dice(2).tensor(graph.tensor(graph.inputs[0].tensor).shape, 4)}).back();
}

// Stands for weights in a file.
class CountingConstant final : public graph::Constant {
 public:
  CountingConstant(graph::ConstantPtr value, int& reads) : value_(std::move(value)), reads_(reads) {}

  std::size_t size_bytes() const override { return value_->size_bytes(); }
  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    ++reads_;
    value_->read(offset_bytes, out);
  }

 private:
  graph::ConstantPtr value_;
  int& reads_;
};

class Simplify : public ::testing::Test, public testing::GraphSketch {
 protected:
  // The operators that remain, once it is checked that the results are the same and a second pass changes nothing.
  std::string simplified(TensorId result, double tolerance = 1e-5) {
    graph::Graph original = graph;
    original.outputs.push_back({"result", result});
    graph::remove_unused(original);
    simple_ = original;
    simplify(simple_);
    EXPECT_LT(testing::relative_error(run(simple_), run(original)), tolerance);

    graph::Graph again = simple_;
    simplify(again);
    EXPECT_EQ(operators_of(again), operators_of(simple_));
    EXPECT_EQ(run(again).bytes, run(simple_).bytes);
    return operators_of(simple_);
  }

  TensorId conv(TensorId x) { return node("Conv", {x, random({4, 3, 3, 3})}); }

  TensorId batch_normalization(TensorId x) {
    return node("BatchNormalization", {x, random({4}), random({4}), random({4}), random({4}, 0.1F, 2)},
                {{"epsilon", 0.01F}});
  }

  TensorId zero_point(std::uint8_t value) { return constant(DataType::uint8, {}, std::vector{value}); }
  TensorId quantise(TensorId x, float scale = 0.03F) {
    return node("QuantizeLinear", {x, number(scale), zero_point(100)});
  }
  TensorId dequantise(TensorId x, float scale = 0.03F) {
    return node("DequantizeLinear", {x, number(scale), zero_point(100)});
  }
  TensorId round_trip(TensorId x, float scale = 0.03F) { return dequantise(quantise(x, scale), scale); }
  TensorId pool(const char* op, TensorId x) { return node(op, {x}, {{"kernel_shape", Integers{2, 2}}}); }

  TensorId int8_weights() {
    std::vector<std::int8_t> values(4 * 3 * 3 * 3);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<std::int8_t>(i * 37);
    return constant(DataType::int8, {4, 3, 3, 3}, values);
  }

  TensorId per_filter_weights(TensorId values) {
    const TensorId zero_points = constant(DataType::int8, {4}, std::vector<std::int8_t>{-3, 0, 5, 9});
    return node("DequantizeLinear", {values, random({4}, 0.001F, 0.01F), zero_points}, {{"axis", std::int64_t{0}}});
  }

  const TensorId x_ = input({1, 3, 6, 6});
  graph::Graph simple_;
};

TEST_F(Simplify, MergesBatchNormalizationAndChannelArithmeticIntoConvolutions) {
  EXPECT_EQ(simplified(batch_normalization(conv(x_))), "Conv");
  EXPECT_EQ(simplified(batch_normalization(node("ConvTranspose", {x_, random({3, 4, 2, 2}), random({4})}))),
            "ConvTranspose");
  TensorId y = node("Add", {random({1, 4, 1, 1}), conv(x_)});
  y = node("Div", {node("Mul", {y, random({4, 1, 1})}), number(3)});
  EXPECT_EQ(simplified(node("Sub", {y, number(0.5F)})), "Conv");
}

TEST_F(Simplify, MergesChannelArithmeticIntoABatchNormalizationOfItsOwn) {
  const TensorId y = node("Mul", {batch_normalization(node("Relu", {conv(x_)})), random({4, 1, 1})});
  EXPECT_EQ(simplified(node("Add", {y, random({4, 1, 1})})), "Conv Relu BatchNormalization");
  EXPECT_EQ(simplified(node("Add", {y, random({4, 1})})), "Conv Relu BatchNormalization Add");
}

TEST_F(Simplify, LeavesArithmeticThatIsNotForEachChannel) {
  EXPECT_EQ(simplified(node("Mul", {conv(x_), random({4})})), "Conv Mul");  // The output is 4 wide, too.
  EXPECT_EQ(simplified(node("Add", {conv(x_), random({1, 1, 4, 1, 1})})), "Conv Add");
  EXPECT_EQ(simplified(node("Sub", {number(1), conv(x_)})), "Conv Sub");
}

TEST_F(Simplify, LeavesAConvolutionThatHasOtherReaders) {
  const TensorId y = conv(x_);
  output(y);
  EXPECT_EQ(simplified(batch_normalization(y)), "Conv BatchNormalization");
}

TEST_F(Simplify, KeepsSharedWeightsForTheirOtherReaders) {
  const TensorId weights = random({4, 3, 3, 3});
  const TensorId scaled = batch_normalization(node("Conv", {x_, weights}));
  EXPECT_EQ(simplified(node("Add", {scaled, node("Conv", {x_, weights})})), "Conv Conv Add");
}

TEST_F(Simplify, MergesOnlyZeroPaddingOfRowsAndColumns) {
  const auto padded_conv = [&](const Integers& amounts, TensorId fill, const char* mode, TensorId axes = kNone) {
    const TensorId padded = node("Pad", {x_, integers(amounts), fill, axes}, {{"mode", mode}});
    return simplified(node("Conv", {padded, random({4, 3, 3, 3})}, {{"pads", Integers{1, 0, 0, 2}}}));
  };
  EXPECT_EQ(padded_conv({0, 0, 1, 2, 0, 0, 3, 0}, kNone, "constant"), "Conv");
  EXPECT_EQ(padded_conv({1, 2}, number(0), "constant", integers({-1})), "Conv");
  EXPECT_EQ(padded_conv({0, 0, 1, 1, 0, 0, 1, 1}, number(1), "constant"), "Pad Conv");
  EXPECT_EQ(padded_conv({0, 0, 1, 1, 0, 0, 1, 1}, kNone, "reflect"), "Pad Conv");
  EXPECT_EQ(padded_conv({1, 0, 0, 0, 0, 0, 0, 0}, kNone, "constant"), "Pad Conv");
  EXPECT_EQ(padded_conv({0, 0, -1, 0, 0, 0, 0, 0}, kNone, "constant"), "Pad Conv");
}

TEST_F(Simplify, FusesGemmOnlyForMatrices) {
  const TensorId product = node("MatMul", {node("Flatten", {x_}), random({108, 5})});
  EXPECT_EQ(simplified(node("Add", {node("Mul", {product, random({5})}), random({5})})), "Flatten Gemm");
  EXPECT_EQ(simplified(node("Add", {node("MatMul", {x_, random({6, 5})}), random({5})})), "MatMul Add");
}

TEST_F(Simplify, FusesEverySpellingOfHardSwish) {
  const auto clipped = [&](float shift) {
    return node("Clip", {node("Add", {x_, number(shift)}), number(0), number(6)});
  };
  EXPECT_EQ(simplified(node("Mul", {x_, node("HardSigmoid", {x_}, {{"alpha", 1.0F / 6}})})), "HardSwish");
  EXPECT_EQ(simplified(node("Div", {node("Mul", {x_, clipped(3)}), number(6)})), "HardSwish");
  EXPECT_EQ(simplified(node("Mul", {node("Div", {clipped(3), number(6)}), x_})), "HardSwish");
  EXPECT_EQ(simplified(node("Mul", {node("Mul", {x_, number(0.166667F)}), clipped(3)})), "HardSwish");
  EXPECT_EQ(simplified(node("Div", {clipped(3), number(6)})), "HardSigmoid");

  EXPECT_EQ(simplified(node("Mul", {x_, node("HardSigmoid", {x_})})), "HardSigmoid Mul");
  EXPECT_EQ(simplified(node("Div", {node("Mul", {x_, clipped(2)}), number(6)})), "Add Clip Mul Div");
  EXPECT_EQ(simplified(node("Mul", {x_, node("Sigmoid", {x_})})), "Sigmoid Mul");
}

TEST_F(Simplify, FusesBothFormsOfGelu) {
  const auto gated = [&](TensorId gate) {
    return simplified(node("Mul", {node("Mul", {x_, node("Add", {gate, number(1)})}), number(0.5F)}));
  };
  EXPECT_EQ(gated(node("Erf", {node("Div", {x_, number(std::numbers::sqrt2_v<float>)})})), "Gelu");
  EXPECT_EQ(gated(node("Erf", {node("Div", {x_, number(1.4F)})})), "Div Erf Add Mul Mul");
  for (const TensorId cube : {node("Pow", {x_, number(3)}), node("Mul", {x_, node("Mul", {x_, x_})})}) {
    const TensorId sum = node("Add", {x_, node("Mul", {number(0.044715F), cube})});
    EXPECT_EQ(gated(node("Tanh", {node("Mul", {sum, number(0.7978846F)})})), "Gelu");
  }
}

TEST_F(Simplify, FusesLayerNormalizationOverTheLastAxis) {
  const auto normalise_over = [&](std::int64_t axis) {
    const TensorId centred = node("Sub", {x_, node("ReduceMean", {x_, integers({axis})})});
    const TensorId variance = node("ReduceMean", {node("Pow", {centred, number(2)}), integers({axis})});
    const TensorId normalised = node("Div", {centred, node("Sqrt", {node("Add", {variance, number(0.01F)})})});
    return simplified(node("Add", {node("Mul", {normalised, random({6})}), random({6})}));
  };
  EXPECT_EQ(normalise_over(-1), "LayerNormalization");
  EXPECT_EQ(normalise_over(3), "LayerNormalization");
  EXPECT_EQ(normalise_over(2), "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add");
}

TEST_F(Simplify, TurnsQuantisedLayersIntoFloatOnes) {
  EXPECT_EQ(simplified(round_trip(node("Conv", {round_trip(x_), per_filter_weights(int8_weights())}))),
            "FakeQuantize Conv FakeQuantize");
  const TensorId pads = integers({0, 0, 1, 1, 0, 0, 1, 1});
  EXPECT_EQ(simplified(dequantise(node("Pad", {pool("MaxPool", quantise(x_)), pads}))), "FakeQuantize MaxPool Pad");
  EXPECT_EQ(simplified(dequantise(quantise(x_), 0.5F)), "QuantizeLinear DequantizeLinear");
}

TEST_F(Simplify, DropsFakeQuantizeOnlyWhereItChangesNothing) {
  const TensorId y = round_trip(x_);
  const testing::Attributes across_channels = {{"axis", std::int64_t{1}}};
  EXPECT_EQ(simplified(round_trip(node("Relu", {pool("MaxPool", y)}))), "FakeQuantize MaxPool Relu");
  EXPECT_EQ(simplified(round_trip(node("Concat", {y, y}, across_channels))), "FakeQuantize Concat");
  EXPECT_EQ(simplified(round_trip(node("Concat", {y, x_}, across_channels))), "FakeQuantize Concat FakeQuantize");
  EXPECT_EQ(simplified(round_trip(pool("AveragePool", y))), "FakeQuantize AveragePool FakeQuantize");
  EXPECT_EQ(simplified(round_trip(pool("MaxPool", y), 0.04F)), "FakeQuantize MaxPool FakeQuantize");
  const auto resized = [&](const char* mode) {
    return simplified(round_trip(node("Resize", {y, kNone, kNone, integers({1, 3, 9, 9})}, {{"mode", mode}})));
  };
  EXPECT_EQ(resized("nearest"), "FakeQuantize Resize");
  EXPECT_EQ(resized("linear"), "FakeQuantize Resize FakeQuantize");
}

TEST_F(Simplify, TurnsADynamicallyQuantisedConvolutionIntoAFloatOne) {
  const TensorId quantised = node("DynamicQuantizeLinear", {x_}, {}, 3);
  const TensorId sums = node("Conv", {node("DequantizeLinear", {quantised, number(1), quantised + 2}),
                                      node("DequantizeLinear", {int8_weights(), number(1)})});
  const TensorId floats = node("Cast", {node("Cast", {sums}, {{"to", std::int64_t{6}}})}, {{"to", std::int64_t{1}}});
  const TensorId scaled = node("Mul", {floats, node("Mul", {quantised + 1, number(0.002F)})});
  // The input's rounding to 256 levels is left out, and the weights keep their 8 bits through the scaling.
  EXPECT_EQ(simplified(node("Add", {scaled, random({1, 4, 1, 1})}), 2.0 / 255), "Conv");
  const graph::StoredForm form = simple_.tensor(simple_.nodes[0].inputs[1]).constant->stored_form().value();
  EXPECT_EQ(form.type, DataType::int8);
  EXPECT_EQ(form.scales->to_vector<float>(), std::vector{0.002F});
}

TEST_F(Simplify, ReadsNoWeightsAndLeavesThemReadableInParts) {
  int reads = 0;
  const TensorId stored = int8_weights();
  graph.tensor(stored).constant = std::make_shared<CountingConstant>(graph.tensor(stored).constant, reads);
  output(batch_normalization(node("Conv", {x_, per_filter_weights(stored)})));
  simplify(graph);
  EXPECT_EQ(reads, 0);

  ASSERT_EQ(operators_of(graph), "Conv");
  const graph::Constant& weights = *graph.tensor(graph.nodes[0].inputs[1]).constant;
  EXPECT_TRUE(weights.reads_in_parts());
  const std::vector<float> whole = weights.to_vector<float>();
  for (std::size_t first = 0; first + 31 <= whole.size(); first += 7) {
    std::vector<float> part(31);
    weights.read(first * sizeof(float), std::as_writable_bytes(std::span(part)));
    EXPECT_TRUE(std::equal(part.begin(), part.end(), whole.begin() + static_cast<std::ptrdiff_t>(first))) << first;
  }
}

}  // namespace
}  // namespace thimble::passes
