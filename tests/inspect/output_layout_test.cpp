#include "inspect/output_layout.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "graph/edit.h"
#include "inspect/detector_head.h"
#include "inspect/head/traced_layout.h"
#include "inspect/read_candidates.h"
#include "ops/evaluate.h"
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

Graph specialised(const Graph& graph) {
  const Shape input = graph.tensor(graph.inputs[0].tensor).shape;
  return passes::specialise(graph, std::span(&input, 1));
}

Head head_of(const Graph& graph, const HeadChoice& choice = {}) {
  Graph own = specialised(graph);
  return find_head(own, choice);
}

OutputLayout traced(const Graph& graph) { return trace_layout(specialised(graph), {}, nullptr).value().layout; }

std::vector<Candidate> read(const OutputLayout& layout, const Shape& shape, const void* values,
                            const ScoreFilter& filter = {}) {
  CandidateList list(100);
  const ops::TensorRef tensor{DataType::float32, shape, const_cast<void*>(values)};
  read_candidates(layout, [&](TensorId) { return tensor; }, filter, list);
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
      std::vector<OutputLayout> layouts{head_of(graph, parse_head_choice(head_name(kind))).layout.value()};
      if (family != YoloFamily::yolox) layouts.push_back(traced(graph));

      const testing::YoloScene scene = make_yolo_scene(spec);
      const std::vector<float> pixels = yolo_input(spec, scene);
      const auto bytes = std::as_bytes(std::span(pixels));
      const ops::Value input{DataType::float32, {1, 3, spec.height, spec.width}, {bytes.begin(), bytes.end()}};
      const ops::Value output = ops::interpret(graph, {input}).at(0);
      for (const OutputLayout& layout : layouts) {
        EXPECT_TRUE(std::ranges::equal(read(layout, output.shape, output.bytes.data()), scene.objects,
                                       [](const Candidate& a, const Candidate& b) {
                                         return a.class_index == b.class_index && std::abs(a.score - b.score) < 1e-4F &&
                                                intersection_over_union(a, b) > 0.999F;
                                       }));
      }
    }
  }
}

TEST(OutputLayout, KeyPointsAndMasksAreNeverTakenForClasses) {
  Graph pose = with_extra_fields(6);
  EXPECT_ERROR(head_of(pose), "`thimble run`");
  pose.metadata.emplace_back("kpt_shape", "[2, 3]");
  EXPECT_EQ(head_of(pose).classes, 3);

  Graph segmenter = with_extra_fields(8);
  segmenter.outputs.push_back({"masks", segmenter.nodes[3].outputs[0]});  // Eight channels at stride 4.
  EXPECT_EQ(head_of(segmenter).classes, 3);

  Graph rotated = with_extra_fields(1);
  rotated.metadata.emplace_back("task", "obb");
  EXPECT_EQ(head_of(rotated).classes, 3);
  EXPECT_EQ(head_of(rotated).extras().kind, vision::ExtraFields::Kind::angle);
}

TEST(OutputLayout, CornersAndFractionsAreNotTakenForCentresInPixels) {
  Graph corners = make_yolo_model({YoloFamily::yolov10});
  const Shape columns{1, 7, 252};
  const auto decoded = std::ranges::find(corners.tensors, columns, &graph::Tensor::shape);
  corners.outputs[0].tensor = static_cast<TensorId>(decoded - corners.tensors.begin());
  EXPECT_EQ(traced(corners).form, BoxForm::corners);

  Graph fractions = make_yolo_model({.family = YoloFamily::yolov8, .height = 128});
  replace_boxes(fractions, {.op = "Div", .inputs = {fractions.add(graph::scalar_tensor(128.0F))}});
  EXPECT_TRUE(traced(fractions).in_fractions);
  EXPECT_TRUE(head_of(fractions).is_banded());

  Graph neither = make_yolo_model({YoloFamily::yolov8});
  replace_boxes(neither, {.op = "Div", .inputs = {neither.add(graph::scalar_tensor(8.0F))}});
  EXPECT_ERROR(head_of(neither), "--head FILE.yaml");
}

TEST(OutputLayout, Yolov6HasAnObjectnessOfOne) {
  Graph graph = make_yolo_model({YoloFamily::yolov8});
  replace_boxes(graph, {"Concat", "", {constant_fields(graph, 1, 1)}, {}, {{"axis", std::int64_t{1}}}});
  const TensorId rows = graph.add({});
  graph.nodes.push_back(
      {"Transpose", "", {graph.outputs[0].tensor}, {rows}, {{"perm", std::vector<std::int64_t>{0, 2, 1}}}});
  graph.outputs[0].tensor = rows;
  EXPECT_TRUE(head_of(graph).is_banded());
  EXPECT_EQ(head_of(graph).classes, 3);
}

TEST(OutputLayout, AForcedHeadNeedsOnlyAShapeThatFits) {
  const Graph unknown = with_extra_fields(2);
  EXPECT_EQ(head_of(unknown, HeadKind::yolov8).classes, 5);
  EXPECT_ERROR(head_of(unknown, HeadKind::end_to_end), "1x9x252");
  EXPECT_ERROR(head_of(unknown, HeadKind::yolox), "does not fit");
  EXPECT_ERROR(parse_head_choice("ssd"), "yolov5, yolov8, yolox");
}

TEST(OutputLayout, TheFilterSeesTheBestClassUnlessAllAreAskedFor) {
  const Fields table{0, 8, 1, 0, 8};
  const OutputLayout layout{table.part(0, 4), table.part(4, 1), table.part(5, 3)};
  const float row[] = {10, 20, 4, 6, 0.5F, 0.75F, 1, 0.5F};
  const int only_first[] = {0};
  EXPECT_EQ(read(layout, {1, 1, 8}, row), (std::vector<Candidate>{{{8, 17, 12, 23}, 0.5F, 1, 0}}));
  EXPECT_EQ(read(layout, {1, 1, 8}, row, {.multi_label = true}).size(), 2U);  // 0.25 is not above 0.25.
  EXPECT_EQ(read(layout, {1, 1, 8}, row, {.classes = only_first}).size(), 0U);
  EXPECT_EQ(read(layout, {1, 1, 8}, row, {.multi_label = true, .classes = only_first}).at(0).score, 0.375F);
}

TEST(OutputLayout, ValuesThatNoDetectorGivesAreErrors) {
  const Fields table{0, 6, 1, 0, 6};
  OutputLayout layout{.boxes = table.part(0, 4), .scores = table.part(4, 1), .class_index = table.part(5, 1)};
  layout.form = BoxForm::corners;
  layout.is_unproven = true;
  const auto read_row = [&](std::array<float, 6> row) { return read(layout, {1, 1, 6}, row.data()); };
  EXPECT_EQ(read_row({10, 20, 30, 40, 0.5F, 2}).size(), 1U);
  EXPECT_EQ(read_row({-1, -1, -1, -1, -1, -1}).size(), 0U);
  EXPECT_ERROR(read_row({10, 20, 30, 40, 221, 2}), "a score of 221");
  EXPECT_ERROR(read_row({10, 20, 30, 40, 1, 0.6F}), "a class of 0.6");
  EXPECT_ERROR(read_row({50, 60, 30, 40, 0.5F, 2}), "end before they begin");
  EXPECT_ERROR(read_row({0.1F, 0.2F, 0.3F, 0.4F, 0.5F, 2}), "within one pixel");
}

}  // namespace
}  // namespace thimble::inspect
