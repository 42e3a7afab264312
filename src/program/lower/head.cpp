// Lowers a recognised detection head: each level's last convolutions and its decoding become one stage.
#include <algorithm>

#include "program/lower/functions.h"

namespace thimble::program {
namespace {

// The logits of a level, each once.
std::vector<graph::TensorId> logits_of(const inspect::DenseHead& head, const inspect::HeadLevel& level) {
  if (head.coding == inspect::BoxCoding::anchors) return {level.boxes};
  if (level.extras != graph::kNone) return {level.boxes, level.classes, level.extras};
  if (head.coding == inspect::BoxCoding::distances) return {level.boxes, level.classes};
  return {level.boxes, level.classes, level.objectness};
}

const graph::Node& convolution_of(const Builder& builder, graph::TensorId logits) {
  const graph::Node& last = *builder.uses().producer(logits);
  return last.op == "Conv" ? last : *builder.uses().producer(last.input(0));
}

HeadBranch branch_of(Builder& builder, graph::TensorId logits) {
  const graph::Node& convolution = convolution_of(builder, logits);
  const WeightSpec weights = packed_weights_of(builder.graph(), convolution).value();
  const int outputs = weights.filters.outputs;
  std::vector<float> bias;
  if (convolution.input(2) != graph::kNone) {
    bias = constant_floats(builder.graph(), convolution.input(2), outputs).value();
  }
  return {builder.view_of(convolution.input(0), Order::nchw), weights, padded_bias(std::move(bias), outputs),
          unary_of(builder.graph(), *builder.uses().producer(logits))};
}

}  // namespace

std::vector<graph::TensorId> head_inputs(const Builder& builder, const inspect::DenseHead& head) {
  std::vector<graph::TensorId> inputs;
  for (const inspect::HeadLevel& level : head.levels) {
    for (const graph::TensorId logits : logits_of(head, level))
      inputs.push_back(convolution_of(builder, logits).input(0));
  }
  return inputs;
}

void lower_head(Builder& builder, const inspect::DenseHead& head, bool as_tensor) {
  THIMBLE_CHECK(!as_tensor || head.extras.fields.count == 0);
  const auto predictions_of = [&](const inspect::HeadLevel& level) {
    const conv::View cells = extents_of(builder.shape_of(level.boxes), Order::nchw);
    return cells.height * cells.width * std::max(static_cast<int>(level.anchors.size()), 1);
  };
  Head stage{.coding = head.coding,
             .classes = head.classes,
             .bins = head.bins,
             .score_is_objectness = head.score_is_objectness,
             .extras = head.extras,
             .output_row = as_tensor ? builder.new_whole_row(head.decoded) : -1,
             .form = head.output};
  for (const inspect::HeadLevel& level : head.levels) stage.predictions += predictions_of(level);
  for (const inspect::HeadLevel& level : head.levels) {
    stage.level = level;
    stage.branches.clear();
    for (const graph::TensorId logits : logits_of(head, level)) stage.branches.push_back(branch_of(builder, logits));
    const std::string& name = convolution_of(builder, level.boxes).name;
    builder.add(stage, name.empty() ? builder.graph().tensor(level.boxes).name : name, "Conv+Decode");
    stage.first_prediction += predictions_of(level);
  }
}

}  // namespace thimble::program
