#include "graph/graph.h"

#include <gtest/gtest.h>

#include "graph/uses.h"
#include "support/errors.h"

namespace thimble::graph {
namespace {

TEST(Shape, CountsElementsOrSaysWhyItCannot) {
  EXPECT_EQ(Shape().element_count(), 1);
  EXPECT_EQ(Shape({2, 0, 3}).element_count(), 0);
  EXPECT_EQ(tensor_bytes(DataType::float16, {2, 3}), 12U);
  EXPECT_EQ(Shape({Shape::kUnknown, 3}).to_string(), "?x3");
  EXPECT_THROW(Shape({Shape::kUnknown, 3}).element_count(), Error);
  EXPECT_ERROR(Shape({1LL << 40, 1LL << 40}).element_count(), "too large");
  EXPECT_THROW(Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}), Error);
}

TEST(Node, AttributesHaveOneValueAndAType) {
  Node node;
  EXPECT_EQ(node.integer("axis", 7), 7);
  node.set("axis", std::int64_t{1});
  node.set("axis", std::int64_t{2});
  EXPECT_EQ(node.integer("axis", 7), 2);
  EXPECT_ERROR(node.real("axis", 0), "\"axis\" must be a float");
}

TEST(Constant, OwnsACopyAndReadsInParts) {
  std::vector<int> values = {1, 2, 3};
  const ConstantPtr constant = make_constant(std::as_bytes(std::span(values)));
  values[2] = 0;
  int last = 0;
  constant->read(2 * sizeof(int), std::as_writable_bytes(std::span(&last, 1)));
  EXPECT_EQ(last, 3);
  EXPECT_NE(make_constant({})->data(), nullptr);
}

TEST(Uses, AnOutputOrATensorReadTwiceHasNoOnlyReader) {
  Graph graph;
  graph.tensors.resize(4);
  graph.nodes = {{"Clip", "", {0, kNone}, {1}}, {"Mul", "", {1, 1}, {2}}, {"Relu", "", {2}, {3}}};
  graph.outputs = {{"square", 2}, {"result", 3}};
  const Uses uses(graph);
  EXPECT_EQ(uses.producer(0), nullptr);
  EXPECT_EQ(uses.producer(2), &graph.nodes[1]);
  EXPECT_EQ(uses.only_reader(0), graph.nodes.data());
  EXPECT_EQ(uses.only_reader(1), nullptr);
  EXPECT_EQ(uses.only_reader(2), nullptr);
}

}  // namespace
}  // namespace thimble::graph
