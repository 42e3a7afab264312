// `thimble plan`, and whether the commands that it plans for keep to what it says.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "support/encode_picture.h"
#include "support/onnx_writer.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"

namespace thimble::testing {
namespace {

using Words = std::vector<std::string>;
using nlohmann::json;

class Plan : public ::testing::Test {
 protected:
  Plan() { write_onnx(make_yolo_model(kSpec), folder.path("yolo.onnx")); }

  ProgramResult thimble(Words words) const {
    words.insert(words.begin(), THIMBLE_PROGRAM);
    return run_program(words, {.folder = folder.path()});
  }

  json plan(Words words) const {
    words.insert(words.begin(), {"plan", "--json"});
    const ProgramResult result = thimble(words);
    EXPECT_EQ(result.status, 0) << result;
    return json::parse(result.out);
  }

  void expect_refusal(const Words& words, int status, std::string_view part) const {
    const ProgramResult result = thimble(words);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_NE(result.err.find(part), std::string::npos) << result;
  }

  static std::size_t bytes(const json& object, const char* key) { return object.at(key).get<std::size_t>(); }

  static constexpr YoloSpec kSpec{.width = 640, .height = 480};
  TemporaryFolder folder;
};

TEST_F(Plan, PartsAddUp) {
  const json report = plan({"yolo.onnx", "--threads", "2"});
  EXPECT_EQ(report["command"], "detect");
  EXPECT_EQ(report["input_shapes"], json::parse("[[1, 3, 480, 640]]"));
  EXPECT_EQ(bytes(report, "predicted_peak_bytes"), bytes(report, "code_bytes") + bytes(report, "weight_bytes") +
                                                       bytes(report, "arena_bytes") + bytes(report, "buffer_bytes"));
  std::size_t held = bytes(report, "workspace_bytes");
  for (const json& tensor : report["peak"]["tensors"]) held += bytes(tensor, "bytes");
  EXPECT_EQ(held, bytes(report["peak"], "live_bytes"));
  EXPECT_LE(held, bytes(report, "arena_bytes"));
  std::size_t steps = 0;
  for (const json& layer : report["layers"]) {
    EXPECT_LE(bytes(layer, "live_bytes"), held);
    steps += bytes(layer, "steps");
  }
  EXPECT_EQ(steps, bytes(report, "steps"));
}

TEST_F(Plan, ShowsTypesAndThePrecisionInEveryForm) {
  const json report = plan({"yolo.onnx"});
  EXPECT_EQ(report["precision"], "full");
  EXPECT_EQ(report["layers"][0]["types"], "float32");
  EXPECT_EQ(report["types"], json::array({{{"name", "float32"}, {"layers", report["layers"].size()}}}));
  const std::string summary = format("Types: float32 in {} layers.", report["layers"].size());
  EXPECT_NE(thimble({"plan", "yolo.onnx", "--html", "plan.html"}).out.find(summary), std::string::npos);
  EXPECT_NE(read_file(folder.path("plan.html")).find(summary), std::string::npos);

  EXPECT_EQ(plan({"yolo.onnx", "--precision", "half"})["precision"], "half");
  const ProgramResult half = thimble({"plan", "yolo.onnx", "--precision=half", "--html", "plan.html"});
  EXPECT_NE(half.out.find("half precision, no budget"), std::string::npos) << half;
  EXPECT_NE(read_file(folder.path("plan.html")).find("thimble bench --precision half"), std::string::npos);
  expect_refusal({"plan", "yolo.onnx", "--precision", "int8"}, 2, "write full or half");
}

TEST_F(Plan, TheSmallestBudgetWorksForThatPicture) {
  const YoloScene scene = make_yolo_scene(kSpec);
  folder.write("big.jpg", encode_jpeg(scene.rgb, scene.width, 4000, {.is_progressive = true}));
  const std::size_t usual = bytes(plan({"yolo.onnx"}), "smallest_budget_bytes");
  const std::size_t needed = bytes(plan({"yolo.onnx", "--image", "big.jpg"}), "smallest_budget_bytes");
  EXPECT_EQ(thimble({"detect", "-m", "yolo.onnx", "--budget", std::to_string(needed), "big.jpg"}).status, 0);
  EXPECT_LE(bytes(plan({"yolo.onnx", "--budget", std::to_string(usual)}), "predicted_peak_bytes"), usual);
  expect_refusal({"plan", "yolo.onnx", "--image", "big.jpg", "--budget", std::to_string(usual)}, 3, "smallest budget");
}

TEST_F(Plan, OtherModelsArePlannedAsTensors) {
  graph::Graph graph = make_yolo_model(kSpec);
  graph.outputs = {graph.outputs[0]};
  graph.outputs[0].tensor = graph.nodes[0].outputs[0];
  graph.tensor(graph.inputs[0].tensor).shape = {-1, 3, -1, -1};
  graph.nodes.resize(1);
  write_onnx(graph, folder.path("layer.onnx"));
  expect_refusal({"plan", "layer.onnx"}, 2, "--shape images=1x3x?x?");
  expect_refusal({"plan", "layer.onnx", "--for", "detect"}, 1, "not those of a detection head");
  expect_refusal({"plan", "layer.onnx", "--shape", "other=1"}, 2, "no input \"other\"");
  const json report = plan({"layer.onnx", "--shape", "images=1x3x256x256"});
  EXPECT_EQ(report["command"], "run");
  EXPECT_EQ(bytes(report, "buffer_bytes"), sizeof(float) * 3 * 256 * 256);
  EXPECT_EQ(plan({"yolo.onnx", "--for", "run"})["command"], "run");
}

TEST_F(Plan, NamesFromTheModelStayText) {
  graph::Graph graph = make_yolo_model(kSpec);
  for (graph::Node& node : graph.nodes) node.name = "<script>\x1b[2J";
  write_onnx(graph, folder.path("odd.onnx"));
  const ProgramResult result = thimble({"plan", "odd.onnx", "--html", "plan.html"});
  EXPECT_NE(result.out.find("<script>\\x1b[2J"), std::string::npos) << result;
  EXPECT_EQ(result.out.find('\x1b'), std::string::npos);
  const std::string page = read_file(folder.path("plan.html"));
  for (const char* part : {"&#60;script&#62;", "The arena over time", "Time against budget"}) {
    EXPECT_NE(page.find(part), std::string::npos) << part;
  }
  for (const char* part : {"<script", "http:", "https:", "nan"}) EXPECT_EQ(page.find(part), std::string::npos) << part;
}

TEST_F(Plan, RefusesWhatItCannotHonour) {
  expect_refusal({"plan", "yolo.onnx", "--html", "./yolo.onnx"}, 2, "would overwrite");
  expect_refusal({"plan", "yolo.onnx", "--imgsz", "300", "--head=yolov5"}, 1, "fixed at");
  expect_refusal({"plan", "yolo.onnx", "--for", "run", "--image", "a.jpg"}, 2, "are for pictures");
  expect_refusal({"plan", "yolo.onnx", "--image", "absent.jpg"}, 1, "absent.jpg");
}

}  // namespace
}  // namespace thimble::testing
