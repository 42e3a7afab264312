#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/corpus.h"
#include "support/onnx_writer.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "support/test_graph.h"
#include "support/yolo_model.h"

namespace thimble::testing {
namespace {

using nlohmann::json;

class Bench : public ::testing::Test {
 protected:
  ProgramResult bench(const graph::Graph& graph, std::vector<std::string> words) const {
    write_onnx(graph, folder_.path("model.onnx"));
    words.insert(words.begin(), {THIMBLE_PROGRAM, "bench", folder_.path("model.onnx"), "--runs", "3"});
    return run_program(words);
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Bench, TimesATensorOfTheSizeAskedFor) {
  TestGraph model;
  model.output(model.node("Add", {model.input({1, 3, 8, 8}), model.scalar(2)}));
  model.graph.tensors[model.graph.inputs[0].tensor].shape = {-1, 3, -1, -1};
  const json result = json::parse(bench(model.graph, {"--json", "--imgsz", "64x96", "--threads", "1"}).out);
  EXPECT_NEAR(result.at("output_mean").get<double>(), 2.5, 0.01);
  EXPECT_LE(result.at("latency_ms_min"), result.at("latency_ms_median"));
  for (const char* key : {"first_result_ms", "peak_rss_bytes", "anon_bytes", "cpu_ms_median"})
    EXPECT_GT(result.at(key), 0) << key;
  EXPECT_NE(bench(model.graph, {"--imgsz", "64x96"}).out.find("1x3x64x96"), std::string::npos);
}

TEST_F(Bench, ProfilesAPictureToBoxes) {
  const std::vector<std::string> words = {"--json", "--profile", "--conf",
                                          "0",      "--image",   source_path("examples/coffee.jpg")};
  const json result = json::parse(bench(make_yolo_model({}), words).out);
  EXPECT_GT(result.at("detections"), 0);
  EXPECT_EQ(result.at("picture_bytes"), 600 * 400 * 3);
  EXPECT_EQ(result.at("layers").back().at("operators"), "Conv+Decode");
}

TEST_F(Bench, RefusesWhatItCannotTime) {
  const graph::Graph model = make_yolo_model({});
  EXPECT_EQ(bench(model, {"--budget", "1M"}).status, 3);
  EXPECT_NE(bench(model, {"--imgsz", "64"}).err.find("fixed at 1x3x96x128"), std::string::npos);
  EXPECT_NE(bench(model, {"--image", source_path("LICENSE")}).err.find("LICENSE: "), std::string::npos);
}

}  // namespace
}  // namespace thimble::testing
