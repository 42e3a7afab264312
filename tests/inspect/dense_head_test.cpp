#include "inspect/dense_head.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "graph/edit.h"
#include "onnx/import.h"
#include "passes/fold.h"
#include "passes/simplify.h"
#include "support/corpus.h"
#include "support/yolo_model.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::Node;
using graph::TensorId;
using testing::make_yolo_model;
using testing::YoloFamily;
using Anchor = std::array<float, 2>;

std::optional<DenseHead> dense_head_of(const Graph& graph, const graph::Shape& input = {1, 3, 96, 128}) {
  return find_dense_head(passes::specialise(graph, std::span(&input, 1)));
}

Node& last_node(Graph& graph, std::string_view op) {
  return *std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](const Node& node) { return node.op == op; });
}

// Passes the result of `node` through one more node on its way to its readers.
void insert_after(Graph& graph, Node& node, Node extra) {
  extra.outputs = {node.outputs[0]};
  node.outputs[0] = graph.add({});
  extra.inputs.insert(extra.inputs.begin(), node.outputs[0]);
  graph.nodes.push_back(std::move(extra));
  graph::sort_nodes(graph);
}

void expect_usual_strides(const DenseHead& head) {
  ASSERT_EQ(head.levels.size(), 3U);
  for (int level = 0; level < 3; ++level) {
    EXPECT_EQ(head.levels[level].stride_x, 8 << level);
    EXPECT_EQ(head.levels[level].stride_y, 8 << level);
  }
}

TEST(DenseHead, RecognisesEveryFamily) {
  const struct {
    YoloFamily family;
    BoxCoding coding;
    HeadOutput output;
    Selection selection;
  } cases[] = {{YoloFamily::yolov5, BoxCoding::anchors, HeadOutput::rows, Selection::none},
               {YoloFamily::yolov5_raw, BoxCoding::anchors, HeadOutput::none, Selection::none},
               {YoloFamily::yolov7_nms, BoxCoding::anchors, HeadOutput::rows, Selection::suppression},
               {YoloFamily::yolov8, BoxCoding::distances, HeadOutput::columns, Selection::none},
               {YoloFamily::yolov10, BoxCoding::distances, HeadOutput::columns_corners, Selection::top_k},
               {YoloFamily::yolox, BoxCoding::offsets, HeadOutput::rows_raw_boxes, Selection::none},
               {YoloFamily::yolox_decoded, BoxCoding::offsets, HeadOutput::rows, Selection::none}};
  for (const auto& expected : cases) {
    for (const int classes : {1, 4, 64}) {
      SCOPED_TRACE(static_cast<int>(expected.family) * 100 + classes);
      const DenseHead head = dense_head_of(make_yolo_model({.family = expected.family, .classes = classes})).value();
      EXPECT_TRUE(head.coding == expected.coding && head.output == expected.output);
      EXPECT_EQ(head.selection, expected.selection);
      EXPECT_EQ(head.top_k, expected.selection == Selection::top_k ? 20 : 0);
      EXPECT_EQ(head.classes, classes);
      EXPECT_EQ(head.bins, expected.coding == BoxCoding::distances ? 16 : 1);
      EXPECT_EQ(head.anchors_are_assumed, expected.family == YoloFamily::yolov5_raw);
      EXPECT_FALSE(head.graph_rounds || head.scoring != ScoreCoding::sigmoids);
      expect_usual_strides(head);
    }
  }
}

TEST(DenseHead, TakesAnchorsFromTheGraph) {
  Graph graph = make_yolo_model({});
  insert_after(graph, last_node(graph, "Pow"), {.op = "Mul", .inputs = {graph.add(graph::scalar_tensor(0.5F))}});
  const DenseHead head = dense_head_of(graph).value();
  EXPECT_EQ(head.levels[1].anchors, (std::vector<Anchor>{{30, 61}, {62, 45}, {59, 119}}));
  EXPECT_EQ(head.levels[2].anchors, (std::vector<Anchor>{{58, 45}, {78, 99}, {186.5F, 163}}));
}

TEST(DenseHead, ARawHeadTakesAnchorsFromTheMetadataIfAllAreThere) {
  Graph graph = make_yolo_model({YoloFamily::yolov5_raw});
  graph.metadata.emplace_back("anchors",
                              "[[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12], [13.0, 14, 15, 16, 170.25, 18.]]");
  const DenseHead head = dense_head_of(graph).value();
  EXPECT_FALSE(head.anchors_are_assumed);
  EXPECT_EQ(head.levels[2].anchors, (std::vector<Anchor>{{13, 14}, {15, 16}, {170.25F, 18}}));
  graph.metadata.back().second = "[[1, 2, 3, 4, 5, 6]]";
  EXPECT_TRUE(dense_head_of(graph).value().anchors_are_assumed);
}

// Each graph keeps its shapes and differs in one step, on the last level only where the family decodes by level.
TEST(DenseHead, AnotherFormulaIsNoMatch) {
  const std::pair<YoloFamily, const char*> steps[] = {
      {YoloFamily::yolov5, "Add"},    {YoloFamily::yolov5, "Sigmoid"},       {YoloFamily::yolov5, "Concat"},
      {YoloFamily::yolov8, "Conv"},   {YoloFamily::yolov8, "Sigmoid"},       {YoloFamily::yolov10, "Sub"},
      {YoloFamily::yolox, "Sigmoid"}, {YoloFamily::yolov5_raw, "Transpose"}, {YoloFamily::yolox_decoded, "Exp"}};
  for (const auto& [family, op] : steps) {
    Graph shifted = make_yolo_model({family});
    insert_after(shifted, last_node(shifted, op), {.op = "Add", .inputs = {shifted.add(graph::scalar_tensor(0.1F))}});
    EXPECT_FALSE(dense_head_of(shifted)) << op;
    Graph clipped = make_yolo_model({family});
    insert_after(clipped, last_node(clipped, op), {.op = "Relu"});
    EXPECT_FALSE(dense_head_of(clipped)) << op;
  }
}

TEST(DenseHead, SeesThroughQuantisationAndSaysWhereItIsInTheDecoding) {
  const Node rounding{
      .op = "FakeQuantize",
      .attributes = {
          {"scale", 0.2F}, {"zero_point", std::int64_t{0}}, {"min", std::int64_t{-128}}, {"max", std::int64_t{127}}}};
  Graph graph = make_yolo_model({});
  const TensorId logits = last_node(graph, "Conv").outputs[0];
  insert_after(graph, last_node(graph, "Conv"), rounding);
  EXPECT_EQ(dense_head_of(graph).value().levels[2].boxes.map, logits);
  EXPECT_FALSE(dense_head_of(graph).value().graph_rounds);
  insert_after(graph, last_node(graph, "Pow"), rounding);
  EXPECT_TRUE(dense_head_of(graph).value().graph_rounds);
}

TEST(DenseHead, RecognisesTheCorpusDetectorsAndNothingElse) {
  THIMBLE_SKIP_WITHOUT_CORPUS();
  const auto corpus_head = [](const std::string& name, const graph::Shape& input) {
    Graph graph = onnx::import_model(testing::corpus_path("models/" + name + ".onnx"));
    passes::simplify(graph);
    return dense_head_of(graph, input);
  };
  for (const std::string name : {"yolov5n", "yolov5n-fp16", "yolov5n-int8-qdq", "yolov5n-dynamic"}) {
    SCOPED_TRACE(name);
    const DenseHead head = corpus_head(name, {1, 3, name.ends_with("dynamic") ? 384 : 640, 640}).value();
    expect_usual_strides(head);
    EXPECT_EQ(head.levels[2].anchors.at(2), (Anchor{373, 326}));
  }
  EXPECT_EQ(corpus_head("plate-detector-yolov5n", {1, 3, 640, 640}).value().classes, 1);
  expect_usual_strides(corpus_head("yolov8n", {1, 3, 640, 640}).value());
  expect_usual_strides(corpus_head("yolox-nano", {1, 3, 416, 416}).value());
  EXPECT_FALSE(corpus_head("squeezenet1.1-fp16", {1, 3, 224, 224}));
  EXPECT_FALSE(corpus_head("plate-reader-cct-xs", {1, 64, 128, 3}));
}

}  // namespace
}  // namespace thimble::inspect
