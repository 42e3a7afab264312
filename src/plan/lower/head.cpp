// Lowers a recognised detection head: each level's last convolutions and its decoding become one stage.
#include <algorithm>

#include "plan/lower/functions.h"
#include "plan/lower/head_stage.h"

namespace thimble::plan {
namespace {

// The logits of a level, each once.
std::vector<graph::TensorId> logits_of(const DenseHead& head, const HeadLevel& level) {
  if (head.coding == BoxCoding::anchors) return {level.boxes};
  if (head.coding == BoxCoding::distances) return {level.boxes, level.classes};
  return {level.boxes, level.classes, level.objectness};
}

const graph::Node& convolution_of(const Builder& builder, graph::TensorId logits) {
  const graph::Node& last = *builder.uses().producer(logits);
  return last.op == "Conv" ? last : *builder.uses().producer(last.input(0));
}

HeadBranch branch_of(Builder& builder, graph::TensorId logits) {
  const graph::Node& convolution = convolution_of(builder, logits);
  HeadBranch branch{.input = builder.view_of(convolution.input(0), Order::nchw),
                    .weights = ops::packed_weights_of(builder.graph(), convolution).value(),
                    .quantize = unary_of(builder.graph(), *builder.uses().producer(logits))};
  const int outputs = branch.weights.filters.outputs;
  if (convolution.input(2) != graph::kNone)
    branch.bias = constant_floats(builder.graph(), convolution.input(2), outputs).value();
  branch.bias.resize(outputs + kernels::kPanel);
  return branch;
}

}  // namespace

std::vector<graph::TensorId> head_inputs(const Builder& builder, const DenseHead& head) {
  std::vector<graph::TensorId> inputs;
  for (const HeadLevel& level : head.levels) {
    for (const graph::TensorId logits : logits_of(head, level))
      inputs.push_back(convolution_of(builder, logits).input(0));
  }
  return inputs;
}

void lower_head(Builder& builder, const DenseHead& head, bool as_tensor) {
  const auto predictions_of = [&](const HeadLevel& level) {
    const conv::View cells = extents_of(builder.shape_of(level.boxes), Order::nchw);
    return cells.height * cells.width * std::max(static_cast<int>(level.anchors.size()), 1);
  };
  HeadPlace place{.output_row = as_tensor ? builder.new_plain_row(head.decoded) : -1};
  for (const HeadLevel& level : head.levels) place.predictions += predictions_of(level);
  for (const HeadLevel& level : head.levels) {
    std::vector<HeadBranch> branches;
    for (const graph::TensorId logits : logits_of(head, level)) branches.push_back(branch_of(builder, logits));
    const std::string& name = convolution_of(builder, level.boxes).name;
    builder.add(make_head_stage(head, level, std::move(branches), place, builder.kernels()),
                name.empty() ? builder.graph().tensor(level.boxes).name : name, "Conv+Decode");
    place.first_prediction += predictions_of(level);
  }
}

}  // namespace thimble::plan
