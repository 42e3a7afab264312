// Half precision reaches everything that is made from a Model. tests/parity does Detector and PlateReader.
#include "thimble/precision.h"

#include <gtest/gtest.h>

#include "base/file.h"
#include "support/onnx_writer.h"
#include "support/strided_graph.h"
#include "support/temporary_folder.h"
#include "thimble/classifier.h"
#include "thimble/model.h"

namespace thimble::testing {
namespace {

constexpr Resources kOneThread{.threads = 1};

void expect_close_but_not_equal(const ops::Value& half, const ops::Value& full) {
  EXPECT_GT(relative_error(half, full), 1e-6);
  EXPECT_LT(relative_error(half, full), 0.1);
}

TEST(HalfPrecision, HoldsForAModelFromAFileOrFromMemoryAndForItsShares) {
  const TemporaryFolder folder;
  const std::string path = folder.path("model.onnx");
  write_onnx(make_strided_graph(), path);
  const ops::Value input = Dice(1).tensor({1, 3, 64, 64});
  const auto output_of = [&](Model model) {
    const TensorView view{input.type, {input.shape.begin(), input.shape.end()}, input.bytes.data()};
    const TensorView output = model.run({&view, 1})[0];
    const graph::Shape shape(output.shape);
    const auto* values = static_cast<const float*>(output.data);
    return floats(shape, {values, values + shape.element_count()});
  };
  const ops::Value half = output_of(Model(path, kOneThread, Precision::half));
  expect_close_but_not_equal(half, output_of(Model(path, kOneThread)));
  EXPECT_EQ(relative_error(output_of(Model(path, kOneThread, Precision::half).share()), half), 0);
  const std::string content = read_file(path);
  const std::span bytes = std::as_bytes(std::span(content));
  EXPECT_EQ(relative_error(output_of(Model::from_memory(bytes, kOneThread, Precision::half)), half), 0);
}

TEST(HalfPrecision, HoldsForAClassifier) {
  Dice dice(2);
  TestGraph test;
  graph::TensorId features = test.input({1, 3, 16, 16});
  for (int layer = 0; layer < 2; ++layer)
    features = test.node("Conv", {features, test.constant(dice.tensor({16, test.shape(features)[1], 3, 3}, 0.3F))});
  test.output(test.node("GlobalAveragePool", {features}));
  const TemporaryFolder folder;
  write_onnx(test.graph, folder.path("model.onnx"));
  const auto scores_in = [&](Precision precision) {
    Classifier classifier(Model(folder.path("model.onnx"), kOneThread, precision), {.top_k = 16});
    const std::uint8_t teal[] = {0, 255, 102};
    Floats scores(16);
    for (const ClassScore& each : classifier.classify({teal, 1, 1})) scores.at(each.class_index) = each.score;
    return floats({16}, scores);
  };
  expect_close_but_not_equal(scores_in(Precision::half), scores_in(Precision::full));
}

}  // namespace
}  // namespace thimble::testing
