// Budgets, shared weights and changing input sizes.
#include "thimble/model.h"

#include <gtest/gtest.h>

#include <thread>

#include "base/file.h"
#include "ops/interpreter.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/strided_graph.h"
#include "support/temporary_folder.h"

namespace thimble {
namespace {

using namespace thimble::testing;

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

  const graph::Graph graph_ = make_strided_graph();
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

TEST_F(ModelFile, LoadsFromMemoryThatThenGoes) {
  Model model =
      Model::from_memory(std::as_bytes(std::span<const char>(read_text_file(path_, 1 << 20))), {.threads = 1});
  EXPECT_LT(error_of(model, dice_.tensor({1, 3, 8, 8})), 1e-4);
  EXPECT_ERROR(Model::from_memory({}), "the model");
}

}  // namespace
}  // namespace thimble
