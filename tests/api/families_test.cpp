// Each YOLO family from an ONNX file and pixels to boxes, with no option to say what it is.
#include <gtest/gtest.h>

#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"
#include "thimble/detector.h"

namespace thimble {
namespace {

using testing::YoloFamily;
using testing::YoloScene;
using testing::YoloSpec;

class Families : public ::testing::Test {
 protected:
  std::string write(const graph::Graph& graph) const {
    testing::write_onnx(graph, folder_.path("model.onnx"));
    return folder_.path("model.onnx");
  }

  testing::TemporaryFolder folder_;
};

void expect_objects(std::span<const Detection> found, std::span<const vision::Candidate> objects, float scale = 1) {
  ASSERT_EQ(found.size(), objects.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Detection& box = found[i];
    EXPECT_EQ(box.class_index, objects[i].class_index);
    EXPECT_NEAR(box.score, objects[i].score, 1e-4);
    EXPECT_GT(
        vision::intersection_over_union({box.x1 / scale, box.y1 / scale, box.x2 / scale, box.y2 / scale}, objects[i]),
        0.999);
  }
}

YoloScene doubled(const YoloScene& scene) {
  YoloScene large{2 * scene.width, 2 * scene.height};
  for (int y = 0; y < large.height; ++y) {
    for (int x = 0; x < large.width; ++x) {
      std::copy_n(&scene.rgb[(y / 2 * scene.width + x / 2) * 3], 3, std::back_inserter(large.rgb));
    }
  }
  return large;
}

// 1, 11 and 33 classes end at different places in a vector, and one class gives rows of six fields.
TEST_F(Families, EachFindsItsObjectsWhateverTheClassesAndThreads) {
  for (const YoloFamily family : testing::kYoloFamilies) {
    for (const int classes : {1, 11, 33}) {
      SCOPED_TRACE(static_cast<int>(family) * 100 + classes);
      const YoloSpec spec{.family = family, .width = 160, .classes = classes};
      const YoloScene scene = make_yolo_scene(spec);
      Detector detector(write(make_yolo_model(spec)), {}, {.threads = classes % 3 + 1});
      expect_objects(detector.detect(scene.view()), scene.objects);
      expect_objects(detector.detect(doubled(scene).view()), scene.objects, 2);
      EXPECT_EQ(detector.label(0), "class0");
    }
  }
}

TEST_F(Families, EachObeysThresholdClassesAndLimit) {
  for (const YoloFamily family : testing::kYoloFamilies) {
    SCOPED_TRACE(static_cast<int>(family));
    const YoloScene scene = testing::make_yolo_scene({family});
    const std::span objects(scene.objects);
    const Model model(write(testing::make_yolo_model({family})));
    expect_objects(Detector(model, {.confidence = 0.8F}).detect(scene.view()), objects.first(2));
    expect_objects(Detector(model, {.max_detections = 1}).detect(scene.view()), objects.first(1));
    expect_objects(Detector(model, {.classes = {2, 1}}).detect(scene.view()), objects.last(2));
  }
}

TEST_F(Families, ANamedHeadGivesTheSameBoxesFromTheOutputTensor) {
  for (const auto& [family, head] : {std::pair{YoloFamily::yolov5, "yolov5"},
                                     {YoloFamily::yolov8, "yolov8"},
                                     {YoloFamily::yolov10, "end-to-end"},
                                     {YoloFamily::yolox, "yolox"},
                                     {YoloFamily::yolox_decoded, "yolox-decoded"}}) {
    SCOPED_TRACE(head);
    const YoloScene scene = testing::make_yolo_scene({family});
    const Model model(write(testing::make_yolo_model({family})));
    expect_objects(Detector(model, {}, {.head = {head}}).detect(scene.view()), scene.objects);
    EXPECT_ERROR(Detector(model, {}, {.head = {"yolov7-nms"}}), "does not fit the shape");
  }
}

TEST_F(Families, LabelsTakeThePlaceOfTheModelsNames) {
  const Model model(write(testing::make_yolo_model({})));
  const Detector detector(model, {}, {.labels = {"a", "b", "c"}});
  EXPECT_EQ(detector.label(2), "c");
  EXPECT_EQ(detector.class_count(), 3);
  EXPECT_TRUE(detector.warnings().empty());
  EXPECT_EQ(Detector(model, {}, {.labels_path = folder_.write("names.txt", "x\r\ny\r\nz\r\n")}).label(1), "y");
  EXPECT_ERROR(Detector(model, {}, {.labels = {"a"}}), "names 1 classes, but the model has 3");
  EXPECT_ERROR(Detector(model, {}, {.labels = {"a"}, .labels_path = "b"}), "not both");
}

TEST_F(Families, PreprocessingOverridesTheFamilys) {
  const Model model(write(testing::make_yolo_model({})));
  YoloScene scene = testing::make_yolo_scene({});
  for (std::size_t i = 0; i < scene.rgb.size(); i += 3) std::swap(scene.rgb[i], scene.rgb[i + 2]);
  expect_objects(Detector(model, {}, {.preprocessing = {.channels = "bgr"}}).detect(scene.view()), scene.objects);
  EXPECT_ERROR(Detector(model, {}, {.preprocessing = {.preset = "imagnet"}}), "one of yolo, yolox, imagenet");
  EXPECT_ERROR(Detector(model, {}, {.preprocessing = {.deviation = {{1, 0, 1}}}}), "deviation");
}

TEST_F(Families, ThePlannedSizeIsInsideTheBudget) {
  const PlannedSize size =
      Detector(write(testing::make_yolo_model({})), {}, {.budget_bytes = 1 << 20, .threads = 1}).planned_size();
  EXPECT_EQ(std::pair(size.input_width, size.input_height), std::pair(128, 96));
  EXPECT_GT(std::min(size.weight_bytes, size.arena_bytes), 0U);
  EXPECT_LT(size.weight_bytes + size.arena_bytes, 1U << 20);
}

}  // namespace
}  // namespace thimble
