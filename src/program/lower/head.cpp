// Lowers a recognised detection head: each level's last convolutions and its decoding become one stage.
#include <algorithm>

#include "program/lower/functions.h"

namespace thimble::program {
namespace {

const graph::Node& maker_of(const Builder& builder, graph::TensorId map) {
  const graph::Node& last = *builder.uses().producer(map);
  const graph::Node* before = last.op == "FakeQuantize" ? builder.uses().producer(last.input(0)) : nullptr;
  return before != nullptr ? *before : last;
}

bool projects(const Builder& builder, const inspect::HeadLevel& level) {
  return std::ranges::all_of(level.maps(), [&](graph::TensorId map) {
    return inspect::is_pointwise_conv(builder.graph(), maker_of(builder, map));
  });
}

HeadBranch projection_for(Builder& builder, graph::TensorId map) {
  const graph::Node& convolution = maker_of(builder, map);
  const WeightSpec weights = packed_weights_of(builder.graph(), convolution).value();
  const int outputs = weights.filters.outputs;
  std::vector<float> bias;
  if (convolution.input(2) != graph::kNone) {
    bias = constant_floats(builder.graph(), convolution.input(2), outputs).value();
  }
  return {map, builder.view_of(convolution.input(0), Order::nchw), weights, padded_bias(std::move(bias), outputs),
          unary_of(builder.graph(), *builder.uses().producer(map))};
}

}  // namespace

std::vector<graph::TensorId> head_inputs(const Builder& builder, const inspect::DenseHead& head) {
  std::vector<graph::TensorId> inputs;
  for (const inspect::HeadLevel& level : head.levels) {
    for (const graph::TensorId map : level.maps())
      inputs.push_back(projects(builder, level) ? maker_of(builder, map).input(0) : map);
  }
  return inputs;
}

void lower_head(Builder& builder, const inspect::DenseHead& head, bool as_tensor) {
  THIMBLE_CHECK(!as_tensor || head.extras.fields.count == 0);
  const auto predictions_of = [&](const inspect::HeadLevel& level) {
    const conv::View cells = extents_of(builder.shape_of(level.boxes.map), Order::nchw);
    return cells.height * cells.width * level.per_cell;
  };
  Head stage{head};
  stage.output_row = as_tensor ? builder.new_whole_row(head.decoded) : -1;
  stage.form = head.output;
  for (const inspect::HeadLevel& level : head.levels) stage.predictions += predictions_of(level);
  for (const inspect::HeadLevel& level : head.levels) {
    stage.level = level;
    stage.projects = projects(builder, level);
    stage.branches.clear();
    for (const graph::TensorId map : level.maps()) {
      stage.branches.push_back(stage.projects ? projection_for(builder, map)
                                              : HeadBranch{map, builder.view_of(map, Order::nchw)});
    }
    const std::string& name = maker_of(builder, level.boxes.map).name;
    builder.add(stage, name.empty() ? builder.graph().tensor(level.boxes.map).name : name,
                stage.projects ? "Conv+Decode" : "Decode");
    stage.first_prediction += predictions_of(level);
  }
}

}  // namespace thimble::program
