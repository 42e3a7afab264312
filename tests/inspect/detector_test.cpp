// Asking what a detector is, with no task, threads or weights.
#include "inspect/detector.h"

#include <gtest/gtest.h>

#include "passes/simplify.h"
#include "support/errors.h"
#include "support/yolo_model.h"

namespace thimble::inspect {
namespace {

using testing::YoloFamily;

graph::Graph simplified(const testing::YoloSpec& spec) {
  graph::Graph graph = testing::make_yolo_model(spec);
  passes::simplify(graph);
  return graph;
}

TEST(DetectorModel, HasItsFamilysInputAndIsBandedUnlessItSuppressesOrIsNamed) {
  const DetectorModel yolox = inspect_detector(simplified({YoloFamily::yolox}), {});
  EXPECT_EQ(yolox.input.size, (vision::Size{128, 96}));
  EXPECT_TRUE(yolox.preprocessing.bgr);
  EXPECT_EQ(yolox.preprocessing.fit, vision::Fit::top_left);
  EXPECT_TRUE(yolox.head.is_banded());
  EXPECT_FALSE(inspect_detector(simplified({YoloFamily::yolox}), {}, HeadKind::yolox).head.is_banded());
  const DetectorModel suppressing = inspect_detector(simplified({YoloFamily::yolov7_nms}), {});
  EXPECT_FALSE(suppressing.head.is_banded());
  EXPECT_EQ(suppressing.names.count(), 3);
}

TEST(DetectorModel, WarnsOfWhatItAssumes) {
  graph::Graph graph = simplified({.family = YoloFamily::yolov5_raw, .classes = 80});
  graph.metadata = {{"names", "person,bicycle,car"}};
  const DetectorModel model = inspect_detector(graph, {});
  ASSERT_EQ(model.warnings.size(), 2U);
  EXPECT_TRUE(model.warnings[0].starts_with("the model's class names cannot be read"));
  EXPECT_TRUE(model.warnings[1].starts_with("the model does not hold its anchors"));
  EXPECT_EQ(model.name_warnings, 1U);
  EXPECT_EQ(model.names.find("Toothbrush"), 79);
  EXPECT_THROW(model.names.find("unicorn"), UnknownClass);
}

TEST(Preprocessing, EachOptionOverridesThePresetAndSmallValuesAreFractions) {
  const Preprocessing caffe = overridden({}, {.preset = "caffe", .fit = "crop", .channels = "rgb"});
  EXPECT_EQ(caffe.fit, vision::Fit::crop);
  EXPECT_FALSE(caffe.bgr);
  EXPECT_EQ(caffe.mean, (ChannelValues{104, 117, 123}));
  const Preprocessing halves = overridden({}, {.mean = {{0.5F, 0.5F, 0.5F}}});
  EXPECT_EQ(std::pair(halves.mean[0], halves.deviation[0]), std::pair(127.5F, 255.0F));
  EXPECT_EQ(overridden({}, {.deviation = {{1, 1, 1}}}).deviation[0], 1);
  EXPECT_ERROR(overridden({}, {.fit = "squash"}), "letterbox, top-left, stretch, crop");
  EXPECT_ERROR(overridden({}, {.crop_fraction = 0}), "crop fraction");
}

}  // namespace
}  // namespace thimble::inspect
