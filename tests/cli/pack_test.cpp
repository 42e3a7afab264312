// pack as a user calls it. tests/model/packed_model_test.cpp covers the format itself.
#include <gtest/gtest.h>

#include "support/encode_picture.h"
#include "support/onnx_writer.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"

namespace thimble::testing {
namespace {

class Pack : public ::testing::Test {
 protected:
  Pack() {
    write_onnx(make_yolo_model({}), folder_.path("the model.v1.onnx"));
    const YoloScene scene = make_yolo_scene({});
    folder_.write("scene.png", encode_png(scene.rgb, scene.width, scene.height));
  }

  ProgramResult thimble(std::vector<std::string> words) const {
    words.insert(words.begin(), THIMBLE_PROGRAM);
    return run_program(words, {.folder = folder_.path()});
  }

  ProgramResult detect(const std::string& model) const {
    return thimble({"detect", "-m", model, "--format", "jsonl", "scene.png"});
  }

  TemporaryFolder folder_;
};

TEST_F(Pack, WritesBesideTheModelAFileThatDetectsTheSame) {
  const ProgramResult packing = thimble({"pack", "the model.v1.onnx"});
  ASSERT_EQ(packing.status, 0) << packing;
  EXPECT_EQ(packing.out, "");
  const ProgramResult expected = detect("the model.v1.onnx");
  EXPECT_NE(expected.out.find("class1"), std::string::npos) << expected;
  EXPECT_EQ(detect("the model.v1.thimble").out, expected.out);
}

TEST_F(Pack, WillNotReplaceItsOnnxModel) {
  const std::string before = read_file(folder_.path("the model.v1.onnx"));
  EXPECT_EQ(thimble({"pack", "the model.v1.onnx", "-o", "./the model.v1.onnx"}).status, 2);
  EXPECT_EQ(read_file(folder_.path("the model.v1.onnx")), before);
}

TEST_F(Pack, KeepsTheOldFileIfTheModelIsBad) {
  folder_.write("page.onnx", "<!DOCTYPE html>");
  const std::string old_file = folder_.write("page.thimble", "old");
  const ProgramResult result = thimble({"pack", "page.onnx"});
  EXPECT_EQ(result.status, 1);
  EXPECT_NE(result.err.find("is a web page"), std::string::npos) << result;
  EXPECT_EQ(read_file(old_file), "old");
}

TEST_F(Pack, ADamagedFileIsRefusedWithItsCause) {
  ASSERT_EQ(thimble({"pack", "the model.v1.onnx", "-o", "whole.thimble"}).status, 0);
  folder_.write("cut.thimble", read_file(folder_.path("whole.thimble")).substr(0, 1000));
  const ProgramResult result = detect("cut.thimble");
  EXPECT_EQ(result.status, 1);
  EXPECT_NE(result.err.find("cut.thimble is cut short"), std::string::npos) << result;
}

}  // namespace
}  // namespace thimble::testing
