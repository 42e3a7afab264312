#include "passes/fold.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "ops/evaluate.h"
#include "support/errors.h"
#include "support/test_graph.h"

namespace thimble::passes {
namespace {

using namespace thimble::testing;
using graph::Shape;
using graph::TensorId;

// Weights that are not in memory, and that note how they are read.
class WatchedWeights final : public graph::Constant {
 public:
  explicit WatchedWeights(graph::ConstantPtr value) : value_(std::move(value)) {}

  std::size_t size_bytes() const override { return value_->size_bytes(); }
  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    longest_read = std::max(longest_read, out.size());
    value_->read(offset_bytes, out);
  }

  mutable std::size_t longest_read = 0;

 private:
  graph::ConstantPtr value_;
};

std::shared_ptr<WatchedWeights> watch(TestGraph& test, TensorId id) {
  auto watched = std::make_shared<WatchedWeights>(test.graph.tensor(id).constant);
  test.graph.tensor(id).constant = watched;
  return watched;
}

TEST(Specialise, FoldsArithmeticOnShapes) {
  TestGraph test;
  const TensorId x = test.input({1, 2, 4, 4});
  const TensorId sizes = test.node("Mul", {test.node("Shape", {x}), test.list({1, 1, 2, 3})});
  const TensorId y = test.node("Resize", {x, graph::kNone, graph::kNone, sizes});
  test.node("Relu", {y});
  test.output(y);
  test.graph.tensor(x).shape = {1, 2, Shape::kUnknown, Shape::kUnknown};

  const graph::Graph special = specialise(test.graph, std::vector{Shape{1, 2, 5, 7}});
  ASSERT_EQ(special.nodes.size(), 1U);
  EXPECT_EQ(special.tensor(y).shape, (Shape{1, 2, 10, 21}));
  EXPECT_FALSE(special.tensor(y).shape_is_bound);
  EXPECT_ERROR(specialise(test.graph, std::vector{Shape{1, 3, 5, 7}}), "is 1x2x?x?, and cannot be 1x3x5x7");
  EXPECT_ERROR(specialise(test.graph, std::vector{Shape{1, 2, 1 << 30, 1 << 30}}), "the limit is");
}

TEST(Fold, WeightsStayUnreadAndAreThenReadInParts) {
  TestGraph test;
  Dice dice(3);
  Integers levels(300 * 40 * 9);
  for (std::int64_t& level : levels) level = dice.between(-128, 127);
  const TensorId stored = test.constant(integers({300, 40, 3, 3}, levels, DataType::int8));
  const TensorId real = test.node("DequantizeLinear", {stored, test.constant(dice.tensor({300}))}, {{"axis", 0}});
  const TensorId scaled = test.node("Mul", {real, test.constant(dice.tensor({40, 1, 1}))});
  const TensorId weights = test.node("Transpose", {scaled}, {{"perm", Integers{0, 2, 3, 1}}});
  test.output(weights);
  const Floats expected = as_floats(ops::interpret(test.graph, {})[0]);

  const auto watched = watch(test, stored);
  fold_constants(test.graph);
  const graph::Graph special = specialise(test.graph, {});
  const graph::ConstantPtr recipe = special.tensor(weights).constant;
  EXPECT_TRUE(special.nodes.empty());
  EXPECT_EQ(recipe, test.graph.tensor(weights).constant);
  EXPECT_EQ(watched->longest_read, 0U);

  EXPECT_TRUE(recipe->reads_in_parts());
  EXPECT_LT(recipe->read_scratch_bytes(), recipe->size_bytes() / 3);
  EXPECT_EQ(recipe->to_vector<float>(), expected);
  EXPECT_LT(watched->longest_read, watched->size_bytes() / 10);
  Floats part(1000);
  recipe->read(777 * sizeof(float), std::as_writable_bytes(std::span(part)));
  EXPECT_TRUE(std::equal(part.begin(), part.end(), expected.begin() + 777));
}

TEST(Fold, ATransposedMatrixSaysThatItIsReadWhole) {
  TestGraph test;
  const TensorId turned = test.node("Transpose", {test.constant(Dice(4).tensor({30, 20}))});
  test.output(turned);
  const Floats expected = as_floats(ops::interpret(test.graph, {})[0]);
  fold_constants(test.graph);
  const graph::Constant& recipe = *test.graph.tensor(turned).constant;
  EXPECT_FALSE(recipe.reads_in_parts());
  EXPECT_EQ(recipe.read_scratch_bytes(), 2 * recipe.size_bytes());
  EXPECT_EQ(recipe.to_vector<float>(), expected);
}

TEST(Fold, AShapeThatDependsOnAConstantBecomesExact) {
  TestGraph test;
  const TensorId places = test.node("NonZero", {test.node("Expand", {test.list({0, 1}), test.list({50, 2})})});
  test.output(places);
  fold_constants(test.graph);
  EXPECT_EQ(test.graph.tensor(places).shape, (Shape{2, 50}));
  EXPECT_FALSE(test.graph.tensor(places).shape_is_bound);
}

TEST(Fold, RepeatedDoublingDoesNotTakeExponentialTime) {
  TestGraph test;
  TensorId x = test.constant(floats({100}, Floats(100, 1)));
  for (int i = 0; i < 60; ++i) x = test.node("Add", {x, x});
  test.output(x);
  fold_constants(test.graph);
  EXPECT_EQ(as_floats(ops::interpret(test.graph, {})[0]), Floats(100, 0x1p60F));
}

}  // namespace
}  // namespace thimble::passes
