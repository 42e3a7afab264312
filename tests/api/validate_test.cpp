#include "thimble/validate.h"

#include <gtest/gtest.h>

#include "base/format.h"
#include "support/encode_picture.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"

namespace thimble::testing {
namespace {

TEST(Validate, ScoresOnLabelsOrBesideAnotherFamily) {
  const TemporaryFolder folder;
  const auto model_of = [&](YoloFamily family, const std::string& name) {
    write_onnx(make_yolo_model({family}), folder.path(name));
    return Model(folder.path(name), {.threads = 1});
  };
  const YoloScene scene = make_yolo_scene({});
  folder.write("valid/images/a.png", encode_png(scene.rgb, scene.width, scene.height));
  // The last object is labelled in the wrong place.
  std::string labels;
  for (const vision::Candidate& box : scene.objects) {
    const float centre_x = &box == &scene.objects.back() ? 0 : (box.x1 + box.x2) / 2;
    labels += format("{} {} {} {} {}\n", box.class_index, centre_x / 128, (box.y1 + box.y2) / 2 / 96, box.width() / 128,
                     box.height() / 96);
  }
  folder.write("valid/labels/a.txt", labels);
  const std::string yaml = folder.write("data.yaml", "val: ../valid/images\nnames: [class0, class1, class2]\n");

  const Model model = model_of(YoloFamily::yolov5, "a.onnx");
  std::size_t pictures = 0;
  const Accuracy accuracy =
      validate(model, yaml, {.on_progress = [&](std::size_t, std::size_t total) { pictures += total; }});
  EXPECT_NEAR(accuracy.map50_95, 2.0 / 3, 1e-9);
  EXPECT_EQ(pictures, 1U);
  EXPECT_EQ(validate(model, yaml, {.classes = {scene.objects[0].class_index}}).map50_95, 1);
  EXPECT_EQ(validate_against(model, model_of(YoloFamily::yolox, "b.onnx"), {folder.path("valid")}).map50_95, 1);
}

}  // namespace
}  // namespace thimble::testing
