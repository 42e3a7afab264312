#pragma once

#include "support/test_graph.h"

namespace thimble::testing {

// Strides, a residual, a pool, upsampling and a skip, on an input of any size that is a multiple of 4.
inline graph::Graph make_strided_graph() {
  TestGraph test;
  Dice dice(7);
  const auto convolve = [&](graph::TensorId input, std::int64_t stride) {
    const graph::TensorId weights = test.constant(dice.tensor({16, test.shape(input)[1], 3, 3}, 0.15F));
    const Attributes attributes{{"pads", Integers(4, 1)}, {"strides", Integers(2, stride)}};
    return test.node("Tanh", {test.node("Conv", {input, weights, test.constant(dice.tensor({16}))}, attributes)});
  };
  const graph::TensorId input = test.input({1, 3, 64, 64});
  const graph::TensorId stem = convolve(input, 2);
  const graph::TensorId skip = test.node("Add", {stem, convolve(stem, 1)});
  const graph::TensorId deep =
      test.node("MaxPool", {convolve(skip, 2)}, {{"kernel_shape", Integers(2, 3)}, {"pads", Integers(4, 1)}});
  const graph::TensorId up = test.node("Resize", {deep, graph::kNone, test.constant(floats({4}, {1, 1, 2, 2}))});
  test.output(convolve(test.node("Concat", {up, skip}, {{"axis", std::int64_t{1}}}), 1));
  test.graph.tensor(input).shape = {1, 3, graph::Shape::kUnknown, graph::Shape::kUnknown};
  test.graph.metadata.emplace_back("author", "nobody");
  return test.graph;
}

}  // namespace thimble::testing
