#include "program/lower.h"

#include <algorithm>

#include "base/error.h"
#include "graph/control_flow.h"
#include "program/lower/builder.h"

namespace thimble::program {
namespace {

void lower_whole(Builder& builder, const graph::Node& node, std::span<const graph::Guard> guards) {
  Node stage{node, std::vector<Operand>(node.inputs.size()), std::vector<Operand>(node.outputs.size()),
             ops::find_size_limits(builder.graph(), node)};
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const graph::TensorId id = node.inputs[i];
    if (id == graph::kNone) continue;
    stage.inputs[i] = {id, builder.graph().tensor(id).constant ? -1 : builder.whole_row_of(id),
                       builder.shape_slot_of(id)};
  }
  for (const graph::Guard& guard : guards)
    stage.conditions.push_back({builder.whole_row_of(guard.condition), guard.value});
  std::string name = node.name;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const graph::TensorId id = node.outputs[i];
    if (id == graph::kNone) continue;
    stage.outputs[i] = {id, builder.new_whole_row(id), builder.shape_slot_of(id)};
    if (name.empty()) name = builder.graph().tensor(id).name;
  }
  builder.add(std::move(stage), name, node.op);
}

void lower_picture(Builder& builder, const Boundary& boundary) {
  const graph::Graph& graph = builder.graph();
  if (graph.inputs.size() != 1) fail("the model has {} inputs, so it does not take a picture", graph.inputs.size());
  const graph::TensorId id = graph.inputs[0].tensor;
  const graph::Tensor& input = graph.tensor(id);
  const bool is_image = input.shape.rank() == 4 && input.shape.element_count() > 0 &&
                        (input.type == DataType::float32 || input.type == DataType::uint8);
  const Order order =
      is_image && !boundary.picture_is_nchw && has_channels_last(input.shape) ? Order::nhwc : Order::nchw;
  const int channels = is_image ? extents_of(input.shape, order).channels : 0;
  if (channels != 1 && channels != 3) {
    fail("the model's input is {} {}, which is not a picture of 1 or 3 channels", graph::type_name(input.type),
         input.shape.to_string());
  }
  builder.add_writer(FromPicture{*boundary.picture, builder.new_view(id, order)}, nullptr, id, order);
}

// Skips the nodes that `wanted` does not depend on. A head that makes `replaced` needs `replacement_inputs` for it.
void skip_unneeded(Builder& builder, std::span<const graph::TensorId> wanted, graph::TensorId replaced,
                   std::span<const graph::TensorId> replacement_inputs) {
  const graph::Graph& graph = builder.graph();
  std::vector<bool> needed(graph.tensors.size());
  const auto need = [&](std::span<const graph::TensorId> ids) {
    for (const graph::TensorId id : ids) {
      if (id != graph::kNone) needed[id] = true;
    }
  };
  need(wanted);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](graph::TensorId id) { return id != graph::kNone && needed[id]; })) {
      builder.skip(*node);
    } else {
      need(replaced != graph::kNone && node->outputs[0] == replaced ? replacement_inputs : node->inputs);
    }
  }
}

bool can_replace_decoding(const Builder& builder, const inspect::DenseHead* head) {
  if (head == nullptr || head->output == inspect::HeadOutput::none || head->graph_rounds ||
      head->extras.fields.count > 0)
    return false;
  const graph::Node* last = builder.uses().producer(head->decoded);
  // An elementwise node could be fused into the one before it, and so never come up.
  return last != nullptr && last->outputs.size() == 1 &&
         (last->op == "Concat" || last->op == "Transpose" || last->op == "Reshape");
}

void lower_graph(Builder& builder, const inspect::DenseHead* head, const Boundary& boundary, Program& program) {
  const graph::Graph& graph = builder.graph();
  if (boundary.picture) {
    lower_picture(builder, boundary);
  } else {
    for (const graph::Port& port : graph.inputs)
      program.input_rows.push_back(builder.new_whole_row(port.tensor, Buffer::Kind::input));
  }

  const bool wants_boxes = boundary.result == Boundary::Result::boxes;
  const graph::TensorId decoded = !wants_boxes && can_replace_decoding(builder, head) ? head->decoded : graph::kNone;
  const std::vector<graph::TensorId> features =
      wants_boxes || decoded != graph::kNone ? head_inputs(builder, *head) : std::vector<graph::TensorId>();
  std::vector<graph::TensorId> outputs;
  for (const graph::Port& port : graph.outputs) {
    if (!wants_boxes || port.tensor == head->extras.prototypes) outputs.push_back(port.tensor);
  }
  std::vector<graph::TensorId> wanted = outputs;
  if (wants_boxes) wanted.insert(wanted.end(), features.begin(), features.end());
  skip_unneeded(builder, wanted, decoded, features);

  // Other stages cannot fail, so they run whether or not their branch is taken.
  const std::vector<std::vector<graph::Guard>> guards = graph::find_guards(graph, wanted);
  for (const graph::Node& node : graph.nodes) {
    if (builder.is_skipped(node)) continue;
    if (decoded != graph::kNone && node.outputs[0] == decoded) {
      lower_head(builder, *head, true);
    } else if (!lower_window(builder, node) && !lower_elementwise(builder, node) &&
               !lower_rearrangement(builder, node)) {
      lower_whole(builder, node, guards.empty() ? std::span<const graph::Guard>() : guards[&node - graph.nodes.data()]);
    }
  }

  if (boundary.result == Boundary::Result::rows) {
    if (outputs.size() != 1 || !builder.can_be_image(outputs[0])) fail("the graph's result is not one image");
    builder.add(ToSink{builder.view_of(outputs[0], boundary.rows_are_nhwc ? Order::nhwc : Order::nchw)},
                graph.outputs[0].name, "Output");
    return;
  }
  for (const graph::TensorId id : outputs) {
    program.outputs.push_back({id, builder.whole_row_of(id), builder.shape_slot_of(id)});
    program.buffers.keep_as_output(program.outputs.back().row);
  }
  if (wants_boxes) lower_head(builder, *head, false);
}

}  // namespace

Program lower(graph::Graph graph, const inspect::DenseHead* head, const Boundary& boundary) {
  THIMBLE_CHECK(head != nullptr || boundary.result != Boundary::Result::boxes);
  Program program;
  {
    Builder builder(graph, program);
    lower_graph(builder, head, boundary, program);
    builder.finish();
  }
  graph.nodes = std::vector<graph::Node>();
  program.graph = std::move(graph);
  return program;
}

}  // namespace thimble::program
