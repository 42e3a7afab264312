// Masks, tracks and dense results through the public classes.
#include <gtest/gtest.h>

#include <cmath>

#include "media/npy.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/test_graph.h"
#include "support/yolo_model.h"
#include "thimble/dense_model.h"
#include "thimble/detector.h"
#include "thimble/tracker.h"

namespace thimble {
namespace {

using namespace thimble::testing;

// A YOLOv8 with one prototype, which is the picture's brightness, and a coefficient of 1 at every cell.
graph::Graph with_masks(const YoloSpec& spec) {
  TestGraph test;
  test.graph = make_yolo_model(spec);
  const graph::TensorId boxes = test.graph.outputs[0].tensor;
  test.graph.outputs.clear();
  const graph::TensorId picture = test.graph.inputs[0].tensor;
  const auto pooled = [&](std::int64_t side, float weight, float bias) {
    const graph::TensorId means =
        test.node("AveragePool", {picture}, {{"kernel_shape", Integers(2, side)}, {"strides", Integers(2, side)}});
    return test.node(
        "Conv", {means, test.constant(floats({1, 3, 1, 1}, Floats(3, weight))), test.constant(floats({1}, {bias}))});
  };
  std::vector<graph::TensorId> levels;
  for (const std::int64_t stride : {8, 16, 32})
    levels.push_back(test.node("Reshape", {pooled(stride, 0, 1), test.list({1, 1, -1})}));
  const graph::TensorId coefficients = test.node("Concat", levels, {{"axis", std::int64_t{2}}});
  test.output(test.node("Concat", {boxes, coefficients}, {{"axis", std::int64_t{1}}}));
  test.output(pooled(4, 1, 0));
  return test.graph;
}

TEST(Shapes, ADetectorGivesMasksForItsLastPicture) {
  const TemporaryFolder folder;
  const YoloSpec spec{YoloFamily::yolov8};
  write_onnx(with_masks(spec), folder.path("masks.onnx"));
  Detector detector(folder.path("masks.onnx"));
  EXPECT_ERROR(detector.mask(0), "the last picture has 0");
  const YoloScene scene = make_yolo_scene(spec);
  const std::span<const Detection> found = detector.detect(scene.view());
  ASSERT_EQ(found.size(), scene.objects.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Mask mask = detector.mask(i);
    double area = 0;
    for (std::size_t run = 1; run < mask.counts.size(); run += 2) area += mask.counts[run];
    EXPECT_EQ(std::pair(mask.width, mask.height), std::pair(scene.width, scene.height));
    EXPECT_NEAR(std::sqrt(area), scene.objects[i].width(), 1);
    EXPECT_TRUE(detector.key_points(i).empty() && detector.corners(i).empty());
  }
  detector.set_thresholds(0.9F, 0.5F);
  EXPECT_EQ(detector.detect(scene.view()).size(), 1U);
  EXPECT_ERROR(detector.set_thresholds(2, 0), "from 0 to 1");
}

TEST(Shapes, ATrackerFollowsAnyonesBoxes) {
  Tracker tracker({.frame_rate = 10});
  for (int frame = 0; frame < 20; ++frame) {
    const auto x = static_cast<float>(3 * frame);
    const Detection boxes[] = {{0, 0.9F, x, 0, x + 20, 50}, {0, 0.8F, 200, 0, 220, 50}};
    const std::span<const std::int64_t> ids = tracker.update(boxes);
    ASSERT_EQ(std::vector(ids.begin(), ids.end()), (std::vector<std::int64_t>{1, 2}));
  }
  const Detection broken{0, 0.9F, NAN};
  EXPECT_ERROR(tracker.update({&broken, 1}), "not finite");
  EXPECT_ERROR(Tracker({.frame_rate = 0}), "frame rate");
}

TEST(Shapes, ADenseModelStreamsItsRowsAndSurvivesACallerThatThrows) {
  const TemporaryFolder folder;
  TestGraph test;
  const graph::TensorId normalised = test.node(
      "InstanceNormalization",
      {test.input({1, 3, 8, 8}), test.constant(floats({3}, {1, 1, 1})), test.constant(floats({3}, {0, 0, 0}))});
  test.output(test.node("Softmax", {normalised}, {{"axis", std::int64_t{1}}}));
  write_onnx(test.graph, folder.path("dense.onnx"));
  DenseModel model{Model(folder.path("dense.onnx"))};
  const std::vector<std::uint8_t> grey(20 * 10 * 3, 90);
  const PixelView pixels{grey.data(), 20, 10};
  EXPECT_ERROR(model.map(pixels, [](const DenseRow& /*row*/) { throw Error("enough"); }), "enough");
  int rows = 0;
  model.map(pixels, [&](const DenseRow& row) {
    ASSERT_EQ(std::tuple(row.y, row.width, row.height, row.values.size()), std::tuple(rows++, 20, 10, 60U));
    for (const float value : row.values) ASSERT_NEAR(value, 1.0 / 3, 1e-4);
  });
  EXPECT_EQ(rows, 10);
  model.save(pixels, folder.path("out.npy"));
  EXPECT_EQ(media::NpyFile(folder.path("out.npy")).shape(), (std::vector<std::int64_t>{10, 20, 3}));
}

}  // namespace
}  // namespace thimble
