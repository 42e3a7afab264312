#include "ops/operator.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "kernels/kernel_set.h"
#include "ops/evaluate.h"
#include "ops/registry.h"
#include "ops/set_up.h"
#include "ops/value_range.h"

namespace thimble::ops {
namespace {

bool is_in(unsigned mask, std::size_t index) { return index < 32 && (mask >> index & 1U) != 0; }

// A node's shape rule, applied to what is known of its inputs before a run.
class Inference {
 public:
  Inference(const graph::Graph& graph, const graph::Node& node, const kernels::KernelSet* simd,
            std::span<const SizeLimit> limits)
      : inputs_(node.inputs.size()),
        outputs_(node.outputs.size()),
        call_{checked_op(node), node, inputs_, outputs_, simd},
        definition_(definition_of(call_.op)) {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (call_.has_input(index)) describe_input(graph, index, limits);
    }
    if (sizes_vary_) call_.least = least_;
    call_.bounded = call_.bounded || sizes_vary_;
    call_.outputs_are_bounds = call_.bounded;
    definition_.infer(call_);
  }
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;

  const Call& call() const { return call_; }
  const Definition& definition() const { return definition_; }

 private:
  void describe_input(const graph::Graph& graph, std::size_t index, std::span<const SizeLimit> limits) {
    const graph::TensorId id = call_.node.inputs[index];
    const graph::Tensor& tensor = graph.tensor(id);
    inputs_[index] = {computable_type(static_cast<std::int64_t>(tensor.type)), tensor.shape};
    call_.bounded = call_.bounded || tensor.shape_is_bound;
    if (index == 0) call_.first_input_is_bound = tensor.shape_is_bound;
    if (!is_in(definition_.axis_operands | definition_.size_operands, index)) return;

    if (tensor.shape.element_count() > kMaxListElements) {
      fail("input {} is {}, which is too long for a list of sizes or axes", index, tensor.shape.to_string());
    }
    ranges_.resize(inputs_.size());
    least_.resize(inputs_.size());
    if (tensor.constant) {
      if (!is_cheap_to_read(tensor.constant)) {
        fail("computing input {} (\"{}\") takes {}, and the limit for a list of sizes or axes is {}", index,
             tensor.name, format_byte_size(reading_bytes(*tensor.constant)), format_byte_size(kMostSetUpBytes));
      }
      ranges_[index].most = read_constant(tensor);
      inputs_[index] = least_[index] = ref_of(ranges_[index].most);
      return;
    }
    if (is_in(definition_.axis_operands, index)) fail("input {} (\"{}\") must be constant", index, tensor.name);
    sizes_vary_ = true;
    if (const auto limit = std::ranges::find(limits, id, &SizeLimit::operand); limit != limits.end()) {
      ranges_[index] = limit->range;
      inputs_[index] = ref_of(ranges_[index].most);
      least_[index] = ref_of(ranges_[index].least);
    } else if (!is_in(definition_.optional_operands, index)) {
      fail("its result has no upper bound, because input {} (\"{}\") can take any value", index, tensor.name);
    }
  }

  std::vector<TensorRef> inputs_;
  std::vector<TensorRef> outputs_;
  std::vector<TensorRef> least_;
  std::vector<ValueRange> ranges_;
  bool sizes_vary_ = false;
  Call call_;
  Definition definition_;
};

class NodeKernel final : public Kernel {
 public:
  explicit NodeKernel(const Inference& inference)
      : node_(inference.call().node),
        op_(inference.call().op),
        definition_(inference.definition()),
        simd_(inference.call().simd),
        scratch_(inference.call().scratch),
        is_float_(inference.call().input().type == DataType::float32) {
    if (inference.call().bounded) bounds_.assign(inference.call().outputs.begin(), inference.call().outputs.end());
  }

  std::size_t scratch_bytes(int threads) const override { return scratch_.total_bytes(threads); }
  bool is_tuned() const override { return definition_.tuned && is_float_; }

  void run(std::span<const TensorRef> inputs, std::span<TensorRef> outputs, Workspace& workspace) const override {
    THIMBLE_CHECK(inputs.size() == node_.inputs.size() && outputs.size() == node_.outputs.size());
    THIMBLE_CHECK(workspace.scratch.size() >= scratch_bytes(workspace.pool.threads()));
    Call call{op_, node_, inputs, outputs, simd_};
    call.scratch = scratch_;
    call.workspace = &workspace;
    try {
      if (!bounds_.empty()) settle_shapes(call);
      for (std::size_t index = 0; index < outputs.size(); ++index) {
        if (call.has_output(index) && count_of(outputs[index]) != 0) return definition_.run(call);
      }
    } catch (const Error& error) {
      fail_at(node_, error);
    }
  }

 private:
  void settle_shapes(Call& call) const {
    definition_.infer(call);
    for (std::size_t index = 0; index < bounds_.size(); ++index) {
      const Shape& real = call.output(index).shape;
      const Shape& bound = bounds_[index].shape;
      if (call.has_output(index) && (real.rank() != bound.rank() || real.element_count() > bound.element_count())) {
        fail("its result is {}, and room was planned for {}", real.to_string(), bound.to_string());
      }
    }
    if (call.scratch.total_bytes(call.pool().threads()) > call.workspace->scratch.size()) {
      fail("these inputs need more working memory than was planned");
    }
  }

  const graph::Node& node_;
  Op op_;
  Definition definition_;
  const kernels::KernelSet* simd_;
  Scratch scratch_;
  bool is_float_;
  std::vector<TensorRef> bounds_;  // Empty unless the rule must be applied again to each run's inputs.
};

}  // namespace

bool is_supported(std::string_view op) { return find_op(op).has_value(); }

void infer(graph::Graph& graph, const graph::Node& node) {
  try {
    const Inference inference(graph, node, nullptr, find_size_limits(graph, node));
    const Call& call = inference.call();
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (!call.has_output(index)) continue;
      graph::Tensor& tensor = graph.tensor(node.outputs[index]);
      tensor.type = call.output(index).type;
      tensor.shape = call.output(index).shape;
      tensor.shape_is_bound = call.outputs_are_bounds && tensor.shape.rank() > 0;
    }
  } catch (const Error& error) {
    fail_at(node, error);
  }
}

std::unique_ptr<Kernel> make_kernel(const graph::Graph& graph, const graph::Node& node,
                                    const kernels::KernelSet* simd) {
  return make_kernel(graph, node, simd != nullptr ? *simd : kernels::default_set(), find_size_limits(graph, node));
}

std::unique_ptr<Kernel> make_kernel(const graph::Graph& graph, const graph::Node& node, const kernels::KernelSet& simd,
                                    std::span<const SizeLimit> limits) {
  return std::make_unique<NodeKernel>(Inference(graph, node, &simd, limits));
}

bool only_reshapes(const graph::Node& node) {
  const std::optional<Op> op = find_op(node.op);
  if (op == Op::Dropout) return node.outputs.size() < 2 || node.outputs[1] == graph::kNone;
  return op == Op::Reshape || op == Op::Flatten || op == Op::Squeeze || op == Op::Unsqueeze || op == Op::Identity;
}

}  // namespace thimble::ops
