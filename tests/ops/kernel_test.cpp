// Kernels as the engine runs them, on every instruction set and with threads, against the interpreter.
#include <gtest/gtest.h>

#include "base/thread_pool.h"
#include "kernels/kernel_set.h"
#include "ops/elements.h"
#include "ops/evaluate.h"
#include "ops/operator_list.h"
#include "support/errors.h"
#include "support/test_graph.h"

namespace thimble::ops {
namespace {

using namespace thimble::testing;
using graph::kNone;
using graph::Shape;
using graph::TensorId;

// Every tensor has just the room that was inferred for it, and starts as rubbish.
std::vector<Value> run_kernels(const graph::Graph& graph, const std::vector<Value>& inputs, int threads = 1,
                               const kernels::KernelSet* simd = nullptr) {
  std::vector<Value> values(graph.tensors.size());
  for (std::size_t id = 0; id < values.size(); ++id) {
    if (graph.tensors[id].constant) values[id] = read_constant(graph.tensors[id]);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].tensor] = inputs[i];
  ThreadPool pool(threads);
  for (const graph::Node& node : graph.nodes) {
    std::vector<TensorRef> in;
    std::vector<TensorRef> out;
    in.reserve(node.inputs.size());
    for (const TensorId id : node.inputs) in.push_back(id == kNone ? TensorRef() : ref_of(values[id]));
    for (const TensorId id : node.outputs) {
      values[id] = make_value(graph.tensor(id).type, graph.tensor(id).shape);
      values[id].bytes.assign(values[id].bytes.size(), std::byte{0xff});
      out.push_back(ref_of(values[id]));
    }
    const auto kernel = make_kernel(graph, node, simd);
    std::vector<std::byte> scratch(kernel->scratch_bytes(threads), std::byte{0xff});
    Workspace workspace{scratch, pool};
    kernel->run(in, out, workspace);
    for (std::size_t i = 0; i < out.size(); ++i) {
      values[node.outputs[i]].shape = out[i].shape;
      values[node.outputs[i]].bytes.resize(bytes_of(out[i]));
    }
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const graph::Port& port : graph.outputs) outputs.push_back(values[port.tensor]);
  return outputs;
}

// One node on random inputs. The larger shapes below are just large enough to be shared among threads.
void expect_agreement(const std::string& op, const std::vector<Shape>& shapes, Attributes attributes = {},
                      const std::vector<Integers>& lists = {}) {
  TestGraph test;
  Dice dice(7);
  std::vector<TensorId> operands;
  std::vector<Value> inputs;
  for (const Shape& shape : shapes) {
    operands.push_back(test.input(shape));
    inputs.push_back(dice.tensor(shape, 3));
  }
  for (const Integers& values : lists) operands.push_back(test.list(values));
  test.output(test.node(op, operands, std::move(attributes)));
  const Value expected = interpret(test.graph, inputs)[0];
  for (const kernels::KernelSet* simd : kernels::supported_sets()) {
    const Value alone = run_kernels(test.graph, inputs, 1, simd)[0];
    EXPECT_LT(relative_error(alone, expected), 5e-6) << simd->name << test.describe();
    EXPECT_TRUE(run_kernels(test.graph, inputs, 3, simd)[0].bytes == alone.bytes) << simd->name << test.describe();
  }
}

TEST(Kernel, Activations) {
  for (const char* op : {"Abs", "Elu", "Mish", "Selu", "Sqrt", "Swish", "Erf", "Exp", "Gelu", "HardSigmoid",
                         "HardSwish", "LeakyRelu", "Neg", "Relu", "Sigmoid", "Tanh"}) {
    expect_agreement(op, {{3, 6007}});
  }
  expect_agreement("Gelu", {{101}}, {{"approximate", "tanh"}});
}

TEST(Kernel, MatrixProducts) {
  expect_agreement("MatMul", {{2, 1, 200, 33}, {3, 33, 53}});
  expect_agreement("MatMul", {{9}, {2, 9, 17}});
  expect_agreement("MatMul", {{5, 9}, {9}});
  expect_agreement("MatMul", {{2, 0}, {0, 8}});
  expect_agreement("Gemm", {{7, 19}, {50, 19}, {50}}, {{"transB", 1}, {"alpha", 0.5F}, {"beta", 2.0F}});
  expect_agreement("Gemm", {{19, 7}, {19, 50}, {7, 1}}, {{"transA", 1}});
}

TEST(Kernel, TransposedConvolutions) {
  expect_agreement("ConvTranspose", {{2, 6, 21, 19}, {6, 30, 2, 2}, {30}}, {{"strides", Integers{2, 2}}});
  expect_agreement(
      "ConvTranspose", {{1, 4, 5, 7}, {4, 7, 3, 4}},
      {{"group", 2}, {"strides", Integers{3, 2}}, {"dilations", Integers{1, 2}}, {"pads", Integers{2, 1, 0, 3}}});
  expect_agreement("ConvTranspose", {{1, 2, 3, 4, 5}, {2, 3, 2, 3, 2}}, {{"strides", Integers{2, 1, 2}}});
}

TEST(Kernel, SoftmaxAndReductionsAlongEachAxis) {
  for (const std::int64_t axis : {0, 1, 2}) {
    const Shape shape{3, 41, 277};
    for (const char* op : {"Softmax", "ArgMax", "ArgMin"}) expect_agreement(op, {shape}, {{"axis", axis}});
    for (const char* op : {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"})
      expect_agreement(op, {shape}, {}, {{axis}});
  }
  expect_agreement("ReduceMean", {{4, 5, 6}}, {}, {{0, 2}});
  expect_agreement("GlobalAveragePool", {{2, 3, 70, 90}});
}

TEST(Kernel, ThreadsShareMovesAndBroadcasts) {
  const Shape shape{3, 5, 37, 71};
  expect_agreement("Transpose", {shape}, {{"perm", Integers{0, 3, 1, 2}}});
  expect_agreement("Transpose", {shape}, {{"perm", Integers{2, 0, 1, 3}}});
  expect_agreement("Mul", {{3, 1, 37, 1}, {5, 1, 71}});
  expect_agreement("Concat", {shape, shape}, {{"axis", 3}});
  expect_agreement("Pad", {shape}, {{"mode", "reflect"}}, {{0, 1, 2, 3, 1, 0, -1, 2}});
  expect_agreement("TopK", {shape}, {{"axis", 2}}, {{5}});
  expect_agreement("Gather", {shape}, {{"axis", 2}}, {{5,  -1, 0,  7,  7,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                       11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25}});
  expect_agreement("LayerNormalization", {shape, {71}, {71}});
}

// As Ultralytics exports it: filter the boxes, suppress, keep the first few and pad to a fixed count.
TestGraph embedded_suppression(std::int64_t boxes, std::int64_t most) {
  TestGraph test;
  const TensorId all_boxes = test.input({boxes, 4});
  const TensorId all_scores = test.input({boxes});
  const TensorId passed =
      test.node("Transpose", {test.node("NonZero", {test.node("Greater", {all_scores, test.scalar(0.5F)})})});
  const TensorId corners = test.node("GatherND", {all_boxes, passed});
  const TensorId scores = test.node("Reshape", {test.node("GatherND", {all_scores, passed}), test.list({1, 1, -1})});
  const TensorId selected = test.node("NonMaxSuppression", {test.node("Unsqueeze", {corners, test.list({0})}), scores,
                                                            test.list({INT64_MAX}), test.scalar(0.5F)});
  const TensorId indices = test.node("Gather", {selected, test.constant(integers({}, {2}))}, {{"axis", 1}});
  const TensorId kept =
      test.node("Gather", {corners, test.node("Slice", {indices, test.list({0}), test.list({most})})});
  const TensorId missing = test.node("Sub", {test.list({most}), test.node("Shape", {kept}, {{"end", 1}})});
  const TensorId pads = test.node("Concat", {test.list({0, 0}), missing, test.list({0})}, {{"axis", 0}});
  test.output(test.node("Pad", {kept, pads}));
  test.output(kept);
  return test;
}

TEST(Bounds, HoldFromNoSurvivorsToAll) {
  const TestGraph test = embedded_suppression(4, 3);
  EXPECT_TRUE(test.graph.tensor(test.graph.outputs[1].tensor).shape_is_bound);
  EXPECT_EQ(test.shape(test.graph.outputs[1].tensor), (Shape{3, 4}));

  const Value boxes = floats({4, 4}, {0, 0, 9, 9, 1, 0, 9, 9, 20, 20, 30, 30, 40, 40, 50, 50});
  const auto survivors = [&](const Floats& scores) {
    const std::vector<Value> outputs = run_kernels(test.graph, {boxes, floats({4}, scores)});
    Floats padded = as_floats(outputs[1]);
    padded.resize(12);
    EXPECT_EQ(as_floats(outputs[0]), padded);
    return as_floats(outputs[1]);
  };
  EXPECT_EQ(survivors({0, 0, 0, 0}), Floats{});
  EXPECT_EQ(survivors({0.6F, 0.7F, 0, 0}), (Floats{1, 0, 9, 9}));
  EXPECT_EQ(survivors({0.9F, 0.8F, 0.6F, 0.7F}), (Floats{0, 0, 9, 9, 40, 40, 50, 50, 20, 20, 30, 30}));
}

TEST(Bounds, ASizeThatCouldBeAnythingIsRefused) {
  TestGraph test;
  const TensorId size = test.input({1}, DataType::int64);
  EXPECT_ERROR(test.node("Expand", {test.scalar(1), size}), "no upper bound");
}

TEST(Bounds, ExtentsThatDisagreeAreFoundByTheRun) {
  TestGraph test;
  const TensorId x = test.input({3});
  test.output(test.node("Add", {test.node("NonZero", {x}), test.list({1, 2, 3})}));
  EXPECT_EQ(as_integers(run_kernels(test.graph, {floats({3}, {1, 1, 1})})[0]), (Integers{1, 3, 5}));
  EXPECT_ERROR(run_kernels(test.graph, {floats({3}, {1, 0, 1})}), "do not broadcast");
}

std::int64_t awkward_integer(Dice& dice) {
  return dice.one_in(12) ? dice.pick<std::int64_t>({INT64_MIN, INT64_MAX, INT32_MAX, 1 << 28, -9, 9})
                         : dice.between(-1, 3);
}

Integers awkward_integers(Dice& dice, std::int64_t count) {
  Integers values(count);
  for (std::int64_t& value : values) value = awkward_integer(dice);
  return values;
}

Value awkward_value(Dice& dice, const Shape& like) {
  Shape shape = dice.one_in(3) ? like : Shape();
  if (shape.rank() == 0 && dice.one_in(2)) shape = {dice.pick<std::int64_t>({1, 2, like.rank(), 2 * like.rank()})};
  if (shape.rank() == 0) {
    for (auto axes = dice.between(0, 4); axes > 0; --axes) shape.push_back(dice.one_in(15) ? 0 : dice.between(1, 4));
  }
  if (!dice.one_in(3)) return dice.tensor(shape, dice.one_in(8) ? 3e38F : 2);
  const DataType type =
      dice.one_in(4) ? dice.pick({DataType::uint8, DataType::boolean, DataType::float64}) : DataType::int64;
  return integers(shape, awkward_integers(dice, shape.element_count()), type);
}

Attributes awkward_attributes(Dice& dice, std::int64_t rank) {
  Attributes attributes;
  for (const char* key :
       {"axis", "batch_dims", "block_size", "blocksize", "ceil_mode", "group", "k", "keepdims", "num_groups",
        "antialias", "output_height", "sampling_ratio", "size", "start", "to", "transA", "transB"}) {
    if (dice.one_in(3)) attributes.emplace_back(key, awkward_integer(dice));
  }
  const std::int64_t spatial = std::max<std::int64_t>(rank - 2, 0);
  for (const char* key : {"axes", "dilations", "kernel_shape", "output_shape", "pads", "perm", "strides"}) {
    if (dice.one_in(5)) attributes.emplace_back(key, awkward_integers(dice, dice.pick({spatial, 2 * spatial, rank})));
  }
  if (dice.one_in(2)) attributes.emplace_back("mode", dice.pick({"linear", "cubic", "reflect", "wrap", "max"}));
  attributes.emplace_back("equation", dice.pick({"...i,...i", "ii->i", "ij,jk->ki", "...->", "a...b,b...->a"}));
  return attributes;
}

// Under the sanitizers this shows that no accepted node reads or writes outside its tensors.
TEST(Kernel, AnyNodeIsEitherRefusedOrRuns) {
  struct Arity {
    const char* op;
    int least;
    int most;
  };
  constexpr int kMany = 3;
#define THIMBLE_ARITY(name, family, least, most, outputs) {#name, least, most},
  const std::vector<Arity> operators{THIMBLE_OPERATORS(THIMBLE_ARITY)};
#undef THIMBLE_ARITY
  Dice dice(2024);
  int accepted = 0;
  for (int round = 0; round < 40000; ++round) {
    const Arity& arity = operators[round % operators.size()];
    if (arity.least == 0) continue;  // The parts of a loop, which never run as nodes.
    TestGraph test;
    std::vector<TensorId> operands;
    for (auto count = dice.between(arity.least, arity.most); count > 0; --count) {
      const bool is_left_out = std::ssize(operands) >= arity.least && dice.one_in(3);
      operands.push_back(is_left_out ? kNone
                                     : test.constant(awkward_value(dice, operands.empty() ? Shape() : test.shape(0))));
    }
    std::vector<Value> expected;
    try {
      test.output(test.node(arity.op, operands, awkward_attributes(dice, test.shape(0).rank())));
      if (test.shape(test.graph.outputs[0].tensor).element_count() > 100000) continue;
      expected = interpret(test.graph, {});
    } catch (const Error&) {
      continue;
    }
    ++accepted;
    const Value actual = run_kernels(test.graph, {})[0];
    ASSERT_EQ(actual.shape, expected[0].shape) << test.describe();
    if (actual.type != DataType::float32) {
      ASSERT_TRUE(actual.bytes == expected[0].bytes) << test.describe();
    }
  }
  EXPECT_GT(accepted, 10000);
}

}  // namespace
}  // namespace thimble::ops
