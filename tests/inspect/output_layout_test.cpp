#include "inspect/output_layout.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "graph/edit.h"
#include "ops/interpreter.h"
#include "passes/fold.h"
#include "support/errors.h"
#include "support/yolo_model.h"
#include "vision/nms.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::Shape;
using graph::TensorId;
using testing::make_yolo_model;
using testing::YoloFamily;
using vision::Candidate;
using vision::CandidateList;

OutputLayout layout_of(const Graph& graph, std::optional<HeadKind> forced = std::nullopt) {
  const Shape input = graph.tensor(graph.inputs[0].tensor).shape;
  return find_output_layout(passes::specialise(graph, std::span(&input, 1)), forced);
}

std::vector<Candidate> read(const OutputLayout& layout, const Shape& shape, const void* values,
                            const ScoreFilter& filter = {}) {
  CandidateList list(100);
  read_candidates(layout, shape, static_cast<const float*>(values), filter, list);
  const std::span<Candidate> sorted = list.sorted();
  return {sorted.begin(), sorted.end()};
}

TensorId constant_fields(Graph& graph, std::int64_t count, float value) {
  const std::vector<float> values(count * 252, value);
  graph::Tensor fields = graph::list_tensor(values);
  fields.shape = {1, count, 252};
  return graph.add(fields);
}

// Passes a YOLOv8's boxes through `node` before they are joined with the scores.
void replace_boxes(Graph& graph, graph::Node node) {
  node.outputs = {graph.add({})};
  node.inputs.insert(node.inputs.begin(), std::exchange(graph.nodes.back().inputs[0], node.outputs[0]));
  graph.nodes.insert(graph.nodes.end() - 1, std::move(node));
}

// A YOLOv8 of three classes, whose output has `count` more fields that are no scores.
Graph with_extra_fields(std::int64_t count) {
  Graph graph = make_yolo_model({YoloFamily::yolov8});
  graph.nodes.back().inputs.push_back(constant_fields(graph, count, 0));
  return graph;
}

TEST(OutputLayout, EveryFamilyGivesTheObjectsOfItsScene) {
  const std::pair<YoloFamily, HeadKind> families[] = {
      {YoloFamily::yolov5, HeadKind::yolov5}, {YoloFamily::yolov7_nms, HeadKind::yolov7_nms},
      {YoloFamily::yolov8, HeadKind::yolov8}, {YoloFamily::yolov10, HeadKind::end_to_end},
      {YoloFamily::yolox, HeadKind::yolox},   {YoloFamily::yolox_decoded, HeadKind::yolox_decoded}};
  // With one class, rows have the six fields of an end-to-end head.
  for (const int classes : {1, 3}) {
    for (const auto& [family, kind] : families) {
      SCOPED_TRACE(head_name(kind));
      const testing::YoloSpec spec{.family = family, .classes = classes};
      const Graph graph = make_yolo_model(spec);
      const OutputLayout layout = layout_of(graph);
      ASSERT_EQ(layout.kind, parse_head_kind(head_name(kind)));

      const testing::YoloScene scene = make_yolo_scene(spec);
      const std::vector<float> pixels = yolo_input(spec, scene);
      const auto bytes = std::as_bytes(std::span(pixels));
      const ops::Value input{DataType::float32, {1, 3, spec.height, spec.width}, {bytes.begin(), bytes.end()}};
      const ops::Value output = ops::interpret(graph, {input}).at(layout.output);
      EXPECT_TRUE(std::ranges::equal(read(layout, output.shape, output.bytes.data()), scene.objects,
                                     [](const Candidate& a, const Candidate& b) {
                                       return a.class_index == b.class_index && std::abs(a.score - b.score) < 1e-4F &&
                                              intersection_over_union(a, b) > 0.999F;
                                     }));
    }
  }
}

TEST(OutputLayout, KeyPointsAndMasksAreNeverTakenForClasses) {
  Graph pose = with_extra_fields(6);
  EXPECT_ERROR(layout_of(pose), "`thimble run`");
  pose.metadata.emplace_back("kpt_shape", "[2, 3]");
  EXPECT_EQ(layout_of(pose).classes, 3);

  Graph segmenter = with_extra_fields(8);
  segmenter.outputs.push_back({"masks", segmenter.nodes[3].outputs[0]});  // Eight channels at stride 4.
  EXPECT_EQ(layout_of(segmenter).classes, 3);

  Graph rotated = with_extra_fields(1);
  rotated.metadata.emplace_back("task", "obb");
  EXPECT_EQ(layout_of(rotated).classes, 3);
  EXPECT_EQ(layout_of(rotated).extras.kind, vision::ExtraFields::Kind::angle);
}

TEST(OutputLayout, CornersAndFractionsAreNotTakenForCentresInPixels) {
  Graph corners = make_yolo_model({YoloFamily::yolov10});
  const Shape columns{1, 7, 252};
  const auto decoded = std::ranges::find(corners.tensors, columns, &graph::Tensor::shape);
  corners.outputs[0].tensor = static_cast<TensorId>(decoded - corners.tensors.begin());
  EXPECT_ERROR(layout_of(corners), "`thimble run`");

  Graph fractions = make_yolo_model({YoloFamily::yolov8});
  replace_boxes(fractions, {.op = "Div", .inputs = {fractions.add(graph::scalar_tensor(128.0F))}});
  EXPECT_ERROR(layout_of(fractions), "`thimble run`");
}

TEST(OutputLayout, Yolov6HasAnObjectnessOfOne) {
  Graph graph = make_yolo_model({YoloFamily::yolov8});
  replace_boxes(graph, {"Concat", "", {constant_fields(graph, 1, 1)}, {}, {{"axis", std::int64_t{1}}}});
  const TensorId rows = graph.add({});
  graph.nodes.push_back(
      {"Transpose", "", {graph.outputs[0].tensor}, {rows}, {{"perm", std::vector<std::int64_t>{0, 2, 1}}}});
  graph.outputs[0].tensor = rows;
  EXPECT_EQ(layout_of(graph).kind, HeadKind::yolov5);
  EXPECT_EQ(layout_of(graph).classes, 3);
}

TEST(OutputLayout, AForcedHeadNeedsOnlyAShapeThatFits) {
  const Graph unknown = with_extra_fields(2);
  EXPECT_EQ(layout_of(unknown, HeadKind::yolov8).classes, 5);
  EXPECT_ERROR(layout_of(unknown, HeadKind::end_to_end), "1x9x252");
  EXPECT_ERROR(layout_of(unknown, HeadKind::yolox), "does not fit");
  EXPECT_ERROR(parse_head_kind("ssd"), "yolov5, yolov8, yolox");
}

TEST(OutputLayout, TheFilterSeesTheBestClassUnlessAllAreAskedFor) {
  const OutputLayout layout{.kind = HeadKind::yolov5, .classes = 3, .fields = 8};
  const float row[] = {10, 20, 4, 6, 0.5F, 0.75F, 1, 0.5F};
  const int only_first[] = {0};
  EXPECT_EQ(read(layout, {1, 1, 8}, row), (std::vector<Candidate>{{8, 17, 12, 23, 0.5F, 1, 0}}));
  EXPECT_EQ(read(layout, {1, 1, 8}, row, {.multi_label = true}).size(), 2U);  // 0.25 is not above 0.25.
  EXPECT_EQ(read(layout, {1, 1, 8}, row, {.classes = only_first}).size(), 0U);
  EXPECT_EQ(read(layout, {1, 1, 8}, row, {.multi_label = true, .classes = only_first}).at(0).score, 0.375F);
}

}  // namespace
}  // namespace thimble::inspect
