#include "thimble/classifier.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/encode_picture.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/test_graph.h"

namespace thimble {
namespace {

// Its logits are the means of the input's channels.
class Means : public ::testing::Test {
 protected:
  Model load() const {
    testing::TestGraph test;
    test.output(test.node("GlobalAveragePool", {test.input({1, 3, 16, 16})}));
    testing::write_onnx(test.graph, folder_.path("means.onnx"));
    return Model(folder_.path("means.onnx"), {.threads = 1});
  }

  const testing::TemporaryFolder folder_;
  static constexpr std::uint8_t kTeal[] = {0, 255, 102};
};

TEST_F(Means, GivesTheBestClassesAsProbabilities) {
  Classifier classifier(load(), {.top_k = 2},
                        {.labels = {"red", "green", "blue"}, .preprocessing = {"yolo", "stretch"}});
  EXPECT_TRUE(classifier.warnings().empty());
  EXPECT_EQ(classifier.class_count(), 3);
  EXPECT_EQ(classifier.planned_size().input_width, 16);
  const auto expect_teal = [&](std::span<const ClassScore> best) {
    ASSERT_EQ(best.size(), 2U);
    EXPECT_EQ(classifier.label(best[0].class_index), "green");
    EXPECT_NEAR(best[1].score, std::exp(0.4) / (1 + std::exp(1.0) + std::exp(0.4)), 1e-5);
  };
  const std::string png = testing::encode_png(kTeal, 1, 1);
  expect_teal(classifier.classify({kTeal, 1, 1}));
  expect_teal(classifier.classify_encoded(std::as_bytes(std::span(png))));
  expect_teal(classifier.classify_file(folder_.write("teal.png", png)));
}

TEST_F(Means, WarnsThatItAssumesImageNetAndNamesWrongOptions) {
  const Model model = load();
  const Classifier classifier(model);
  ASSERT_EQ(classifier.warnings().size(), 1U);
  EXPECT_TRUE(classifier.warnings()[0].ends_with("assuming --preprocess imagenet"));
  EXPECT_ERROR(Classifier(model, {.top_k = 0}), "top_k");
  EXPECT_ERROR(Classifier(model, {}, {.head = {"yolov8"}}), "no head");
}

}  // namespace
}  // namespace thimble
