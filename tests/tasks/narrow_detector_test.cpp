// From pixels to boxes in each arithmetic, which is where the picture's bytes and the gated head come in.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/byte_size.h"
#include "graph/edit.h"
#include "program/narrow.h"
#include "support/emulated_sets.h"
#include "support/test_graph.h"
#include "support/yolo_model.h"
#include "tasks/detect.h"

namespace thimble::tasks {
namespace {

using namespace thimble::testing;

enum class Form { floats, weights_alone, symmetric, with_zero_points };

// Gives each layer of a YOLO model 8-bit weights, and its input levels that span the values which it can have.
graph::Graph quantised(graph::Graph graph, Form form, float picture_range) {
  if (form == Form::floats) return graph;
  const auto constant = [&](const ops::Value& value) {
    return graph.add({.type = value.type, .shape = value.shape, .constant = graph::make_constant(value.bytes)});
  };
  std::vector<graph::Node> nodes;
  const auto add = [&](const char* op, std::vector<graph::TensorId> inputs) {
    return nodes.emplace_back(op, "", std::move(inputs), std::vector{graph.add({})}, Attributes{{"axis", 0}})
        .outputs[0];
  };
  for (graph::Node node : graph.nodes) {
    if (node.op == "Conv" && graph.tensor(node.inputs[1]).shape[0] > 1) {
      const graph::Tensor weights = graph.tensor(node.inputs[1]);
      const Floats values = weights.constant->to_vector<float>();
      const std::size_t each = values.size() / weights.shape[0];
      const bool is_offset = form == Form::with_zero_points;
      Floats scales(weights.shape[0], 1e-6F);
      for (std::size_t i = 0; i < values.size(); ++i)
        scales[i / each] = std::max(scales[i / each], std::abs(values[i]) / 100);
      Integers levels;
      for (std::size_t i = 0; i < values.size(); ++i)
        levels.push_back(std::lrint(values[i] / scales[i / each]) + (is_offset ? 141 : 0));
      const DataType type = is_offset ? DataType::uint8 : DataType::int8;
      node.inputs[1] =
          add("DequantizeLinear",
              {constant(integers(weights.shape, levels, type)), constant(floats({weights.shape[0]}, scales)),
               constant(integers({weights.shape[0]}, Integers(scales.size(), is_offset ? 141 : 0), type))});
      if (form != Form::weights_alone) {
        const graph::TensorId scale =
            graph.add(graph::scalar_tensor((node.inputs[0] == graph.inputs[0].tensor ? picture_range : 1) / 255));
        node.inputs[0] = add("DequantizeLinear", {add("QuantizeLinear", {node.inputs[0], scale}), scale});
      }
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  return graph;
}

// Returns the types of the head.
std::set<std::string> expect_the_scene(const YoloSpec& spec, Form form, const Settings& settings) {
  const YoloScene scene = make_yolo_scene(spec);
  const float picture_range = spec.family == YoloFamily::yolox ? 255 : 1;
  DetectTask task(Context(settings),
                  model::make_network("test", quantised(make_yolo_model(spec), form, picture_range)));
  const std::span<const Detection> found = task.find(scene.view());
  EXPECT_EQ(found.size(), scene.objects.size());
  for (const vision::Candidate& object : scene.objects) {
    const auto matches = [&](const Detection& box) {
      return box.class_index == object.class_index && std::abs(box.score - object.score) < 0.05F &&
             std::abs(box.x1 - object.x1) < 1 && std::abs(box.y2 - object.y2) < 1;
    };
    EXPECT_EQ(std::ranges::count_if(found, matches), 1) << "class " << object.class_index;
  }
  std::set<std::string> types;
  for (const program::Stage& stage : task.session().executable().program().stages) {
    if (std::holds_alternative<program::Head>(stage.operation)) types.insert(program::describe_types(stage));
  }
  return types;
}

TEST(NarrowDetectors, FindTheSceneWithAGatedHeadInEachArithmetic) {
  using Types = std::set<std::string>;
  const char* half = conv::kHalfEncoding == conv::Encoding::float16 ? "float16" : "bfloat16";
  for (const YoloFamily family : {YoloFamily::yolov5, YoloFamily::yolov8, YoloFamily::yolox}) {
    for (const kernels::KernelSet* set : narrow_sets(family == YoloFamily::yolov5)) {
      SCOPED_TRACE(::testing::Message() << set->name << ", family " << static_cast<int>(family));
      const YoloSpec spec{.family = family, .classes = 40};
      const Settings full{.threads = 2, .kernels = set};
      EXPECT_EQ(expect_the_scene(spec, Form::symmetric, full), Types{"int8"});
      EXPECT_EQ(expect_the_scene(spec, Form::with_zero_points, full), Types{"int8"});
      EXPECT_EQ(expect_the_scene(spec, Form::weights_alone, full), Types{"float32, int8 weights"});
      EXPECT_EQ(expect_the_scene(spec, Form::floats, {.threads = 2, .kernels = set, .precision = Precision::half}),
                Types{set->half_dot != nullptr ? half : "float32, float16 weights"});
    }
  }
}

TEST(NarrowDetectors, GiveTheSameBitsAtEveryBudget) {
  const YoloSpec spec{.family = YoloFamily::yolov5};
  const YoloScene scene = make_yolo_scene(spec);
  const model::NetworkPtr network = model::make_network("test", quantised(make_yolo_model(spec), Form::symmetric, 1));
  std::set<std::size_t> plan_bytes;
  const auto numbers_at = [&](std::size_t budget_bytes) {
    DetectTask task(Context({.budget_bytes = budget_bytes, .threads = 2}), network, {.confidence = 0});
    std::vector<float> numbers;
    for (const Detection& box : task.find(scene.view()))
      numbers.insert(numbers.end(), {box.score, box.x1, box.y1, box.x2, box.y2});
    plan_bytes.insert(task.session().option().bytes());
    return numbers;
  };
  const std::vector<float> roomy = numbers_at(kGiB);
  ASSERT_GT(roomy.size(), 100U);
  for (std::size_t budget_bytes = 64 * kKiB; budget_bytes < 4 * kMiB; budget_bytes += budget_bytes / 64) {
    try {
      EXPECT_EQ(numbers_at(budget_bytes), roomy) << budget_bytes;
    } catch (const BudgetError& error) {
      // The named budget is rounded up, and the tightest plans lie just below it.
      budget_bytes = std::max(budget_bytes, error.needed_bytes() - std::min(error.needed_bytes(), 384 * kKiB));
    }
    if (plan_bytes.size() >= 3) break;
  }
  EXPECT_GE(plan_bytes.size(), 2U);
}

}  // namespace
}  // namespace thimble::tasks
