#include "thimble/quantize.h"

#include <gtest/gtest.h>

#include <stdexcept>

#include "support/encode_picture.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"
#include "thimble/validate.h"

namespace thimble::testing {
namespace {

class Quantize : public ::testing::Test {
 protected:
  Quantize() {
    const YoloScene scene = make_yolo_scene({});
    for (const char* name : {"pictures/a.png", "pictures/b.png", "pictures/c.png"})
      folder.write(name, encode_png(scene.rgb, scene.width, scene.height));
  }

  const TemporaryFolder folder;
  const std::string original = folder.path("float.onnx");
  const std::string small = folder.path("small.onnx");
  const std::vector<std::string> pictures{folder.path("pictures")};
};

TEST_F(Quantize, EveryFamilyKeepsItsBoxes) {
  for (const YoloFamily family : kYoloFamilies) {
    SCOPED_TRACE(static_cast<int>(family));
    write_onnx(make_yolo_model({family}), original);
    const Quantization result = quantize(original, pictures, small, {.threads = 1});
    EXPECT_EQ(result.measure, "map50_95");
    EXPECT_EQ(result.agreement, 1);
    EXPECT_EQ(result.integer_share, 1);
    EXPECT_EQ(result.calibration_pictures, 2U);
    EXPECT_EQ(result.file_bytes, read_file(small).size());
    EXPECT_EQ(validate_against(Model(small), Model(original), pictures).map50_95, 1);
  }
}

TEST_F(Quantize, WhatProgressThrowsEndsTheWorkAndLeavesNoFile) {
  write_onnx(make_yolo_model({}), original);
  const auto give_up = [](std::string_view stage, std::size_t, std::size_t) {
    if (stage == "checking") throw std::logic_error("enough");
  };
  EXPECT_THROW(quantize(original, pictures, small, {.on_progress = give_up}), std::logic_error);
  EXPECT_EQ(folder.list(), (std::vector<std::string>{"float.onnx", "pictures"}));
}

TEST_F(Quantize, RefusesOptionsThatAreOutOfRange) {
  write_onnx(make_yolo_model({}), original);
  EXPECT_ERROR(quantize(original, pictures, small, {.weight_bits = 4}), "7 or 8 bits");
  EXPECT_ERROR(quantize(original, pictures, small, {.max_pictures = -1}), "most pictures");
  EXPECT_ERROR(quantize(original, pictures, small, {.min_agreement = 95}), "from 0 to 1");
  EXPECT_ERROR(quantize(original, pictures, small, {.input_width = 64, .input_height = 64}), "cannot be 1x3x64x64");
  EXPECT_ERROR(quantize(original, pictures, small, {}, {.preprocessing = {.preset = "other"}}), "no preprocessing");
}

}  // namespace
}  // namespace thimble::testing
