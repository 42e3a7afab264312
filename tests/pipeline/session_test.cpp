// Budgets, shared weights, changing input sizes and letterbox padding, through Model and the runners under it.
#include <gtest/gtest.h>

#include <thread>

#include "ops/interpreter.h"
#include "pipeline/picture_runner.h"
#include "pipeline/tensor_runner.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/test_graph.h"

namespace thimble::pipeline {
namespace {

using namespace thimble::testing;

// Strides, a residual, a pool, upsampling and a skip, on an input of any size that is a multiple of 4.
graph::Graph make_network_graph() {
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

TensorView view_of(const ops::Value& value) {
  return {value.type, {value.shape.begin(), value.shape.end()}, value.bytes.data()};
}

ops::Value value_of(const graph::Shape& shape, const void* data) {
  const auto* values = static_cast<const float*>(data);
  return floats(shape, {values, values + shape.element_count()});
}

ops::Value run(Model& model, const ops::Value& input) {
  const TensorView view = view_of(input);
  const TensorView output = model.run({&view, 1})[0];
  return value_of(graph::Shape(output.shape), output.data);
}

class ModelFile : public ::testing::Test {
 protected:
  ModelFile() { write_onnx(graph_, path_); }

  double error_of(Model& model, const ops::Value& input) const {
    return relative_error(run(model, input), ops::interpret(graph_, {input})[0]);
  }

  const graph::Graph graph_ = make_network_graph();
  const TemporaryFolder folder_;
  const std::string path_ = folder_.path("model.onnx");
  Dice dice_{3};
};

TEST_F(ModelFile, DescribesItselfAndNamesMistakesInInputs) {
  Model model(path_);
  EXPECT_EQ(model.inputs().at(0).shape, (Integers{1, 3, -1, -1}));
  EXPECT_EQ(model.output_names().size(), 1U);
  EXPECT_EQ(model.metadata("author"), "nobody");
  EXPECT_EQ(model.metadata("names"), std::nullopt);
  EXPECT_ERROR(model.run({}), "takes 1 inputs, not 0");
  EXPECT_ERROR(run(model, dice_.tensor({1, 4, 8, 8})), "is 1x4x8x8, and the model takes 1x3x?x?");
  EXPECT_ERROR(run(model, integers({1, 3, 1, 1}, {1, 2, 3})), "is int64, and the model takes float32");
  EXPECT_ERROR(run(model, dice_.tensor({1, 3, 6, 6})), "Concat");
  EXPECT_LT(error_of(model, dice_.tensor({1, 3, 8, 8})), 1e-4) << "it is still usable";
}

TEST_F(ModelFile, TakesMoreSizesThanItKeepsProgramsFor) {
  for (const std::size_t budget : {0, 4 << 20}) {
    Model model(path_, {budget, 2});
    for (const int side : {8, 12, 16, 20, 24, 28, 12, 8, 28})
      EXPECT_LT(error_of(model, dice_.tensor({1, 3, side, 36 - side})), 1e-4);
  }
}

TEST_F(ModelFile, TheBudgetThatARefusalNamesWorks) {
  const ops::Value input = dice_.tensor({1, 3, 64, 256});
  std::size_t needed = 0;
  try {
    Model model(path_, {100'000, 2});
    run(model, input);
  } catch (const BudgetError& error) {
    needed = error.needed_bytes();
  }
  ASSERT_GT(needed, 100'000U);
  Model model(path_, {needed, 2});
  EXPECT_LT(error_of(model, input), 1e-4);
  EXPECT_THROW(run(model, dice_.tensor({1, 3, 256, 256})), BudgetError);
  EXPECT_LT(error_of(model, input), 1e-4);
}

TEST_F(ModelFile, SharesRunAtOnce) {
  Model model(path_, {.threads = 2});
  std::vector<ops::Value> inputs;
  std::vector<ops::Value> outputs(4);
  for (const int side : {32, 32, 16, 48}) inputs.push_back(dice_.tensor({1, 3, side, side}));
  {
    std::vector<std::jthread> threads;
    threads.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      threads.emplace_back([&, i] {
        Model own = model.share();
        for (int repeat = 0; repeat < 5; ++repeat) outputs[i] = run(own, inputs[i]);
      });
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) EXPECT_EQ(outputs[i].bytes, run(model, inputs[i]).bytes);
}

// The output for a 64 x 192 input, with `picture` fitted into it.
ops::Value run_picture(const PixelView& picture, plan::Dials choice, int threads) {
  PictureRunner runner(make_network("test", make_network_graph()), {.threads = threads, .choice = choice},
                       {.input_size = vision::Size{64, 192}}, 0,
                       [](const graph::Graph&, const inspect::DenseHead*) { return PictureRunner::Purpose(); });
  const std::vector<std::uint8_t> other(64 * 3, 9);  // A first picture, with other padding.
  runner.run({other.data(), 64, 1});
  runner.run(picture);
  const ops::TensorRef output = runner.session().executor().output(0);
  return value_of(output.shape, output.data);
}

TEST(Padding, CopyingItsRowsChangesNothing) {
  constexpr int kRowBytes = 64 * 3;
  Dice dice(5);
  for (const int height : {1, 37, 120, 188}) {
    std::vector<std::uint8_t> padded(192 * kRowBytes, 114);
    std::uint8_t* first = padded.data() + (192 - height) / 2 * kRowBytes;
    for (int i = 0; i < height * kRowBytes; ++i) first[i] = static_cast<std::uint8_t>(dice.between(0, 255));
    const PixelView picture{first, 64, height};

    const ops::Value computed = run_picture({padded.data(), 64, 192}, {100, 0}, 1);
    const ops::Value with_winograd = run_picture(picture, {100, 100}, 1);
    EXPECT_NE(with_winograd.bytes, computed.bytes);
    EXPECT_LT(relative_error(with_winograd, computed), 1e-4);
    for (const int level : {0, 4, 7}) {
      EXPECT_TRUE(run_picture(picture, {level, 0}, 2).bytes == computed.bytes) << height << " rows, level " << level;
      EXPECT_TRUE(run_picture(picture, {level, 100}, 2).bytes == with_winograd.bytes)
          << height << " rows, level " << level;
    }
  }
}

}  // namespace
}  // namespace thimble::pipeline
