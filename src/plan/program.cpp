#include "plan/program.h"

#include <algorithm>

#include "base/error.h"
#include "ops/operator.h"
#include "plan/lower/builder.h"

namespace thimble::plan {
namespace {

// Where a result is, or will be once the stage that is being made has written it.
ops::Operand operand_at(Builder& builder, graph::TensorId id, int table_index) {
  const graph::Tensor& tensor = builder.graph().tensor(id);
  return {tensor.type, tensor.shape, table_index, table_index < 0 ? id : graph::kNone, builder.shape_slot_of(id)};
}

void lower_whole(Builder& builder, const graph::Node& node) {
  std::vector<ops::Operand> inputs(node.inputs.size());
  std::vector<ops::Operand> outputs(node.outputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const graph::TensorId id = node.inputs[i];
    if (id != graph::kNone)
      inputs[i] = operand_at(builder, id, builder.graph().tensor(id).constant ? -1 : builder.plain_row_of(id));
  }
  std::string name = node.name;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const graph::TensorId id = node.outputs[i];
    if (id == graph::kNone) continue;
    outputs[i] = operand_at(builder, id, builder.new_plain_row(id));
    if (name.empty()) name = builder.graph().tensor(id).name;
  }
  std::unique_ptr<ops::Kernel> kernel = ops::make_kernel(builder.graph(), node, &builder.kernels());
  const std::size_t scratch_bytes = kernel->scratch_bytes(builder.threads());
  const int scratch_row = scratch_bytes > 0 ? builder.new_scratch_row(scratch_bytes) : -1;
  builder.add(
      ops::make_whole_stage(std::move(kernel), std::move(inputs), std::move(outputs), scratch_row, scratch_bytes), name,
      node.op);
}

void lower_picture(Builder& builder, const Ends& ends) {
  const graph::Graph& graph = builder.graph();
  if (graph.inputs.size() != 1) fail("the model has {} inputs, so it does not take a picture", graph.inputs.size());
  const graph::TensorId id = graph.inputs[0].tensor;
  const graph::Tensor& input = graph.tensor(id);
  const bool is_image = input.shape.rank() == 4 && input.shape.element_count() > 0 &&
                        (input.type == DataType::float32 || input.type == DataType::uint8);
  const Order order = is_image && !ends.picture_is_nchw && has_channels_last(input.shape) ? Order::nhwc : Order::nchw;
  const int channels = is_image ? extents_of(input.shape, order).channels : 0;
  if (channels != 1 && channels != 3) {
    fail("the model's input is {} {}, which is not a picture of 1 or 3 channels", graph::type_name(input.type),
         input.shape.to_string());
  }
  builder.add_writer(ops::make_from_picture(*ends.picture, builder.new_view(id, order), builder.kernels()), nullptr, id,
                     order);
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

bool can_replace_decoding(const Builder& builder, const DenseHead* head) {
  if (head == nullptr || head->output == HeadOutput::none || head->graph_rounds) return false;
  const graph::Node* last = builder.uses().producer(head->decoded);
  // An elementwise node could be fused into the one before it, and so never come up.
  return last != nullptr && last->outputs.size() == 1 &&
         (last->op == "Concat" || last->op == "Transpose" || last->op == "Reshape");
}

void lower_graph(const graph::Graph& graph, const DenseHead* head, const Ends& ends, Program& program) {
  Builder builder(graph, program);
  if (ends.picture) {
    lower_picture(builder, ends);
  } else {
    for (const graph::Port& port : graph.inputs)
      program.input_rows.push_back(builder.new_plain_row(port.tensor, Buffer::Kind::input));
  }

  const bool wants_boxes = ends.result == Ends::Result::boxes;
  const graph::TensorId decoded = !wants_boxes && can_replace_decoding(builder, head) ? head->decoded : graph::kNone;
  const std::vector<graph::TensorId> features =
      head != nullptr ? head_inputs(builder, *head) : std::vector<graph::TensorId>();
  std::vector<graph::TensorId> outputs;
  outputs.reserve(graph.outputs.size());
  for (const graph::Port& port : graph.outputs) outputs.push_back(port.tensor);
  skip_unneeded(builder, wants_boxes ? features : outputs, decoded, features);

  for (const graph::Node& node : graph.nodes) {
    if (builder.is_skipped(node)) continue;
    if (decoded != graph::kNone && node.outputs[0] == decoded) {
      lower_head(builder, *head, true);
    } else if (!lower_window(builder, node) && !lower_elementwise(builder, node) &&
               !lower_rearrangement(builder, node)) {
      lower_whole(builder, node);
    }
  }

  if (wants_boxes) return lower_head(builder, *head, false);
  if (ends.result == Ends::Result::rows) {
    if (outputs.size() != 1 || !builder.can_be_image(outputs[0])) fail("the graph's result is not one image");
    return builder.add(ops::make_to_rows(builder.view_of(outputs[0], Order::nchw), builder.kernels()),
                       graph.outputs[0].name, "Output");
  }
  for (const graph::TensorId id : outputs) {
    program.outputs.push_back(operand_at(builder, id, builder.plain_row_of(id)));
    Buffer& buffer = program.buffers[program.buffer_at(program.outputs.back().table_index)];
    if (buffer.kind == Buffer::Kind::temporary) buffer.kind = Buffer::Kind::output;
  }
}

}  // namespace

int Program::buffer_at(int table_index) const {
  return static_cast<int>(std::ranges::upper_bound(buffers, table_index, {}, &Buffer::first_row) - buffers.begin()) - 1;
}

Program lower(graph::Graph graph, const DenseHead* head, const Ends& ends, const kernels::KernelSet& kernels,
              int threads) {
  THIMBLE_CHECK(head != nullptr || ends.result != Ends::Result::boxes);
  Program program{.kernels = &kernels, .threads = threads};
  lower_graph(graph, head, ends, program);
  graph.nodes = std::vector<graph::Node>();
  program.graph = std::move(graph);
  return program;
}

}  // namespace thimble::plan
