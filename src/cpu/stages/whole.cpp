// Stages that run in one step, on whole tensors. Any operator of ops/ runs this way, in the same schedule and arena
// as the bands: a whole tensor is a buffer of one row, which is released after its last reader like any other.
//
// A shape can depend on data. NonMaxSuppression's result, for example, is planned by its bound of 300 x 3. A run that
// keeps 7 boxes notes 7 x 3 in the tensor's shape slot, and the nodes that read it take their shape from there.
#include <algorithm>
#include <cstring>
#include <memory>

#include "cpu/stage.h"
#include "ops/operator.h"

namespace thimble::cpu {
namespace {

// No choice of the planner depends on these; they only put a rough time in its report.
constexpr double kTunedNsPerElement = 0.3;
constexpr double kPlainNsPerElement = 2;

class NodeStage final : public Stage {
 public:
  NodeStage(const program::Node& node, const Environment& environment)
      : node_(node),
        graph_(environment.graph),
        kernel_(ops::make_kernel(graph_, node.node, environment.kernels, node.size_limits)) {}

  std::vector<plan::Method> methods() const override {
    const bool is_tuned = kernel_->is_tuned();
    plan::Method method{.name = is_tuned ? "whole" : "plain",
                        .workspace_bytes = operand_count() * sizeof(ops::TensorRef),
                        .uses_threads = is_tuned,
                        .is_tuned = is_tuned};
    for (const program::Operand& input : node_.inputs) {
      if (input.is_constant()) method.weights.push_back({.tensor = input.tensor});
    }
    for (const program::Operand& output : node_.outputs) {
      if (output.tensor == graph::kNone) continue;
      const auto elements = static_cast<double>(graph_.tensor(output.tensor).shape.element_count());
      method.cost.per_row += elements * (is_tuned ? kTunedNsPerElement : kPlainNsPerElement);
    }
    return {std::move(method)};
  }

  std::size_t scratch_bytes(int threads) const override { return kernel_->scratch_bytes(threads); }

  void run(conv::Rows /*rows*/, const Context& context) const override {
    auto* refs = conv::Carver(context.workers.workspace).take<ops::TensorRef>(operand_count());
    const std::span inputs(refs, node_.inputs.size());
    const std::span outputs(refs + inputs.size(), node_.outputs.size());
    const std::byte* const* weights = context.weights;
    for (const program::Operand& input : node_.inputs) {
      ops::TensorRef& ref = *std::construct_at(refs++, planned_ref(input, context));
      if (input.is_constant()) ref.data = const_cast<std::byte*>(*weights++);
      if (input.shape_slot >= 0) ref.shape = context.shapes[input.shape_slot];
    }
    for (const program::Operand& output : node_.outputs) std::construct_at(refs++, planned_ref(output, context));

    const auto holds = [&](const program::Condition& condition) {
      return (*context.table[condition.row] != std::byte{0}) == condition.value;
    };
    if (std::ranges::all_of(node_.conditions, holds)) {
      ThreadPool& pool = context.workers.pool;
      ops::Workspace workspace{{context.scratch, scratch_bytes(pool.threads())}, pool};
      kernel_->run(inputs, outputs, workspace);
    } else {
      for (const ops::TensorRef& output : outputs) {
        if (output.data != nullptr) std::memset(output.data, 0, graph::tensor_bytes(output.type, output.shape));
      }
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const int slot = node_.outputs[i].shape_slot; slot >= 0) context.shapes[slot] = outputs[i].shape;
    }
  }

 private:
  std::size_t operand_count() const { return node_.inputs.size() + node_.outputs.size(); }

  ops::TensorRef planned_ref(const program::Operand& operand, const Context& context) const {
    if (operand.tensor == graph::kNone) return {};
    const graph::Tensor& tensor = graph_.tensor(operand.tensor);
    return {tensor.type, tensor.shape, operand.row >= 0 ? context.table[operand.row] : nullptr};
  }

  const program::Node& node_;
  const graph::Graph& graph_;
  const std::unique_ptr<const ops::Kernel> kernel_;
};

class ConstantStage final : public Stage {
 public:
  ConstantStage(const program::Constant& constant, const graph::Graph& graph)
      : constant_(constant), bytes_(graph.tensor(constant.tensor).constant->size_bytes()) {}

  std::vector<plan::Method> methods() const override {
    return {{.name = "whole", .weights = {{.tensor = constant_.tensor}}, .uses_threads = false}};
  }

  void run(conv::Rows /*rows*/, const Context& context) const override {
    std::memcpy(context.table[constant_.output_row], context.weights[0], bytes_);
  }

 private:
  const program::Constant& constant_;
  const std::size_t bytes_;
};

}  // namespace

StagePtr make_stage(const program::Node& node, const Environment& environment) {
  return std::make_unique<NodeStage>(node, environment);
}

StagePtr make_stage(const program::Constant& constant, const Environment& environment) {
  return std::make_unique<ConstantStage>(constant, environment.graph);
}

}  // namespace thimble::cpu
