// Networks from tensors to tensors, against the interpreter. THIMBLE_RANDOM_GRAPHS sets how many random ones are tried.
#include <cstdlib>
#include <functional>
#include <map>

#include "cpu/random_graph.h"
#include "cpu/random_quantised_graph.h"
#include "cuda/fixture.h"
#include "cuda/generated.h"
#include "ops/elements.h"
#include "ops/evaluate.h"
#include "passes/fold.h"
#include "program/lower.h"

namespace thimble::testing {
namespace {

using Id = graph::TensorId;

constexpr double kTolerance = 1e-4;
// Halves round each of up to a few dozen layers by 0.05%.
constexpr double kHalfTolerance = 1e-2;

std::uint64_t graph_count(std::uint64_t usual) {
  const char* text = std::getenv("THIMBLE_RANDOM_GRAPHS");
  return text != nullptr ? std::strtoull(text, nullptr, 10) : usual;
}

class CudaLayers : public DeviceTest {
 protected:
  // With each of these band levels: 0 for the rule, and then the tile shapes.
  void expect_right(const TestGraph& test, Precision precision, double tolerance, std::initializer_list<int> levels) {
    const ops::Value input = Dice(test.graph.tensors.size()).tensor(test.input_shapes()[0]);
    const std::vector<ops::Value> expected = ops::interpret(test.graph, {input});
    const model::NetworkPtr network = model::make_network("generated", test.graph);
    const std::shared_ptr<engine::Engine> gpu = on_gpu(precision).place_for(network).engine;
    const std::unique_ptr<engine::Executable> executable =
        gpu->compile(program::lower(passes::specialise(network->graph, test.input_shapes()), nullptr, {}));
    for (const int level : levels) {
      const plan::Option option = executable->option_at({.band_level = level});
      executable->prepare(option);
      const void* data = input.bytes.data();
      executable->run({.tensors = {&data, 1}});
      for (std::size_t index = 0; index < expected.size(); ++index) {
        const ops::TensorRef output = executable->output(index);
        ops::Value actual = ops::make_value(output.type, output.shape);
        ops::copy_all(ops::ref_of(actual), output);
        EXPECT_LE(relative_error(actual, expected[index]), tolerance)
            << "output " << index << " at level " << level << test.describe();
      }
      for (const engine::LayerReport& layer : executable->report(option).layers) {
        ++layers[layer.algorithm];
        ++layers[layer.types];
        layers_on_host += layer.is_on_host ? 1 : 0;
      }
    }
  }

  void expect_right(const TestGraph& test, std::initializer_list<int> levels = {0}) {
    expect_right(test, Precision::full, kTolerance, levels);
    expect_right(test, Precision::half, kHalfTolerance, levels);
  }

  void expect_on_gpu(const graph::Shape& shape, const std::function<Id(RandomDetector&, Id)>& layer) {
    RandomDetector g;
    g.output(layer(g, g.input(shape)));
    expect_right(g);
    EXPECT_EQ(layers_on_host, 0) << g.describe();
  }

  std::map<std::string, int> layers;  // By algorithm, and by type.
  int layers_on_host = 0;
};

TEST_F(CudaLayers, RandomGraphsMatchTheInterpreter) {
  for (std::uint64_t seed = 1; seed <= graph_count(120); ++seed) {
    SCOPED_TRACE(seed);
    expect_right(make_random_graph(seed), {static_cast<int>(seed % (cuda::kTileShapes.size() + 1))});
  }
  for (const char* kind : {"depthwise", "grouped", "pool", "pad", "resample", "rearrange", "elementwise"})
    EXPECT_GT(layers[kind], 0) << kind;
}

TEST_F(CudaLayers, QuantisedGraphsGiveTheInterpretersVeryBitsInEitherPrecision) {
  for (std::uint64_t seed = 1; seed <= graph_count(60); ++seed) {
    SCOPED_TRACE(seed);
    expect_right(make_random_quantised_graph(seed), seed % 2 == 0 ? Precision::half : Precision::full, 0,
                 {static_cast<int>(seed % (cuda::kTileShapes.size() + 1))});
  }
  EXPECT_EQ(layers["int8"] > 0, device.traits().has_tensor_cores);
}

TEST_F(CudaLayers, EveryTileShapeTakesEveryTail) {
  static_assert(cuda::kTileShapes.size() == 7, "each has a level below");
  // Around the ends of a lane's pixels, a tile and a block; of an octet, a group and two; of a run, a step and a split.
  constexpr std::array kPixels{1, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 127, 129, 255, 256, 257};
  constexpr std::array kFilters{1, 7, 8, 9, 16, 31, 32, 33, 63, 64, 65, 96, 97};
  constexpr std::array kChannels{1, 3, 4, 5, 8, 9, 16, 31, 32, 33, 64, 72, 96, 136, 256, 264, 520, 543, 40};
  for (std::size_t i = 0; i < 2 * kChannels.size(); ++i) {
    RandomDetector g;
    const Id x = g.input({1, kChannels[i % kChannels.size()], 1, kPixels[i % kPixels.size()]});
    g.output(g.convolve(x, kFilters[i % kFilters.size()], 1));
    expect_right(g, {1, 2, 3, 4, 5, 6, 7});
  }
}

TEST_F(CudaLayers, EveryTileShapeReadsViewsAndFusesItsSteps) {
  RandomDetector g;
  const Id x = g.node("Relu", {g.input({2, 24, 6, 10})});
  const Id left = g.silu(g.convolve(x, 12, 3));
  const Id right = g.silu(g.convolve(x, 40, 3));
  const Id slice = g.node("Slice", {right, g.list({5}), g.list({30}), g.list({1})});
  const Id coarse = g.resize(g.node("HardSwish", {g.convolve(x, 16, 3, 2)}), 2, "nearest");
  const Id sums = g.node("LeakyRelu", {g.convolve(g.concat({left, slice, coarse}), 24, 3)});
  g.output(g.convolve(g.node("Relu", {g.node("Add", {sums, x})}), 5, 1));
  expect_right(g, {1, 2, 3, 4, 5, 6, 7});
  EXPECT_EQ(layers["merged"], 14);
}

TEST_F(CudaLayers, PoolsWholeImagesOfAnySize) {
  for (const std::int64_t width : {8, 16, 17, 50}) {
    for (const char* op : {"GlobalAveragePool", "GlobalMaxPool"})
      expect_on_gpu({2, 11, 8, width}, [&](auto& g, Id x) { return g.node(op, {g.convolve(x, 11, 1)}); });
  }
  EXPECT_EQ(layers["global pool"], 16);
}

TEST_F(CudaLayers, RunsAttention) {
  for (const std::int64_t tokens : {1, 31, 33, 70}) {
    expect_on_gpu({1, 2, 12, tokens}, [](auto& g, Id x) {
      const std::vector<Id> parts = g.nodes("Split", 3, {x, g.list({3, 3, 6})}, {{"axis", std::int64_t{2}}});
      const Attributes swap{{"perm", Integers{0, 1, 3, 2}}};
      const Id scores = g.node("MatMul", {g.node("Transpose", {parts[0]}, swap), parts[1]});
      return g.node("MatMul", {parts[2], g.node("Transpose", {g.node("Softmax", {scores})}, swap)});
    });
  }
  EXPECT_GT(layers["softmax"], 0);
}

TEST_F(CudaLayers, RunsTheOperatorsOnWholeTensors) {
  const graph::Shape shape{2, 3, 4, 5, 6};
  const auto axis = [](std::int64_t index) { return Attributes{{"axis", index}}; };
  expect_on_gpu(shape, [](auto& g, Id x) { return g.node("Transpose", {x}); });
  expect_on_gpu(shape, [&](auto& g, Id x) { return g.node("Softmax", {x}, axis(1)); });
  expect_on_gpu(shape, [&](auto& g, Id x) {
    return g.node("Concat", {x, g.constant(g.dice.tensor({2, 3, 1, 5, 6}))}, axis(-3));
  });
  expect_on_gpu(shape, [](auto& g, Id x) { return g.node("Sub", {g.constant(g.dice.tensor({3, 1, 5, 1})), x}); });
  expect_on_gpu(shape, [](auto& g, Id x) { return g.node("MatMul", {g.constant(g.dice.tensor({4, 7, 5})), x}); });
  expect_on_gpu({3, 1, 2}, [](auto& g, Id x) { return g.node("Expand", {x, g.list({2, 1, 4, 1})}); });
  expect_on_gpu(shape, [](auto& g, Id x) {
    return g.node("Slice", {x, g.list({-1, 1, 99}), g.list({-99, 99, 0}), g.list({-1, 2, 1}), g.list({-2, 2, -1})});
  });
}

TEST_F(CudaLayers, AppliesTheRarerFunctions) {
  for (const char* op : {"Abs", "Elu", "Mish", "Selu", "Softplus"})
    expect_on_gpu({1, 9, 3, 3}, [&](auto& g, Id x) { return g.node(op, {g.convolve(x, 9, 1)}); });
  for (const char* op : {"Log", "Reciprocal", "Sqrt"})
    expect_on_gpu({1, 9, 3, 3}, [&](auto& g, Id x) { return g.node(op, {g.node("Exp", {x})}); });
  expect_on_gpu({1, 9, 3, 3}, [](auto& g, Id x) { return g.node("Pow", {x, g.scalar(2)}); });
  expect_on_gpu({1, 9, 3, 3},
                [](auto& g, Id x) { return g.node("Softmax", {g.convolve(x, 11, 1)}, {{"axis", std::int64_t{1}}}); });
}

}  // namespace
}  // namespace thimble::testing
