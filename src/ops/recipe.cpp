#include "ops/recipe.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/system_limits.h"
#include "ops/evaluate.h"
#include "ops/families/families.h"
#include "ops/registry.h"
#include "ops/set_up.h"

namespace thimble::ops {
namespace {

constexpr int kMaxEvaluations = 256;
constexpr std::size_t kBatchBytes = 32 * 1024;
constexpr std::size_t kMaxSlabBytes = 256 * 1024;

// A slab is one position on a tensor's first axis. For each input: whether slab i of the result needs only slab i of
// it, rather than all of it. Empty if the operator does not go slab by slab.
std::vector<bool> inputs_by_slab(const graph::Graph& graph, const graph::Node& node, const Shape& result) {
  const Op op = checked_op(node);
  if (result.rank() == 0 || result[0] < 2) return {};
  const bool has_scales = op == Op::DequantizeLinear || op == Op::QuantizeLinear;
  const std::int64_t axis = node.integer("axis", has_scales ? 1 : 0);
  const bool on_first_axis = axis == 0 || axis == -result.rank();
  const bool keeps_first_axis = op == Op::Transpose && !node.integers("perm").empty() && node.integers("perm")[0] == 0;
  const bool goes_by_slab = is_elementwise(node) || keeps_first_axis || (op == Op::Concat && !on_first_axis) ||
                            (has_scales && node.integer("block_size", 0) == 0);
  if (!goes_by_slab) return {};
  std::vector<bool> by_slab(node.inputs.size());
  for (std::size_t index = 0; index < by_slab.size(); ++index) {
    if (node.inputs[index] == graph::kNone) continue;
    const Shape& shape = graph.tensor(node.inputs[index]).shape;
    const bool is_aligned =
        has_scales && index > 0 ? on_first_axis && shape.rank() == 1 : shape.rank() == result.rank();
    by_slab[index] = is_aligned && shape[0] == result[0];
  }
  return by_slab;
}

std::int64_t run_of(const Shape& shape, int axis) {
  return std::accumulate(shape.begin() + axis + 1, shape.end(), std::int64_t{1}, std::multiplies());
}

// Dequantised weights times one factor, or one for each position on their scales' axis, are the same integers with
// other scales. That is what a dynamically quantised layer has, and one that a BatchNormalization was merged into.
std::optional<graph::StoredForm> scaled_form(const graph::Tensor& weights, const graph::Tensor& factors) {
  std::optional<graph::StoredForm> form = weights.constant->stored_form();
  const int extra_axes = weights.shape.rank() - factors.shape.rank();
  if (!form || !form->scales || extra_axes < 0 || !is_cheap_to_read(factors.constant)) return std::nullopt;
  const std::int64_t count = factors.shape.element_count();
  const std::size_t scale_count = form->scales->size_bytes() / sizeof(float);
  if (count != 1) {
    const auto axis = static_cast<int>(std::ranges::find(factors.shape, count) - factors.shape.begin());
    if (axis == factors.shape.rank() || weights.shape[extra_axes + axis] != count) return std::nullopt;
    const std::int64_t run = run_of(weights.shape, extra_axes + axis);
    if (scale_count > 1 && (std::cmp_not_equal(scale_count, count) || form->run != run)) return std::nullopt;
    form->run = run;
  }
  const std::vector<float> old_scales = form->scales->to_vector<float>();
  const std::vector<float> by = factors.constant->to_vector<float>();
  if (old_scales.empty() || by.empty()) return std::nullopt;
  std::vector<float> scales(std::max(old_scales.size(), by.size()));
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = old_scales[i % old_scales.size()] * by[i % by.size()];
  form->scales = graph::make_constant(std::as_bytes(std::span(scales)));
  return form;
}

class Recipe final : public graph::Constant {
 public:
  Recipe(const graph::Graph& graph, const graph::Node& node, std::size_t output)
      : node_(node), output_(output), inputs_(node.inputs.size()) {
    const graph::Tensor& result = graph.tensor(node.outputs[output]);
    size_bytes_ = graph::tensor_bytes(result.type, result.shape);
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (node.inputs[index] == graph::kNone) continue;
      const graph::Tensor& input = graph.tensor(node.inputs[index]);
      inputs_[index] = {{}, input.type, input.shape, false, input.constant};
      if (const auto* recipe = dynamic_cast<const Recipe*>(input.constant.get())) evaluations_ += recipe->evaluations_;
    }
    by_slab_ = inputs_by_slab(graph, node, result.shape);
    if (!by_slab_.empty() && inputs_suit_slabs()) slabs_ = static_cast<std::size_t>(result.shape[0]);
    if (slabs_ == 1) by_slab_.assign(inputs_.size(), false);
    measure_scratch(graph);
  }

  int evaluations() const { return evaluations_; }

  graph::Graph as_graph() const {
    graph::Graph graph{.tensors = inputs_, .nodes = {node_}};
    graph::Node& node = graph.nodes[0];
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (node.inputs[index] != graph::kNone) node.inputs[index] = static_cast<graph::TensorId>(index);
    }
    for (graph::TensorId& id : node.outputs) {
      if (id != graph::kNone) id = graph.add({});
    }
    infer(graph, node);
    graph.outputs.push_back({.tensor = node.outputs[output_]});
    return graph;
  }

  std::size_t size_bytes() const override { return size_bytes_; }
  bool reads_in_parts() const override { return slabs_ > 1 && slab_bytes() <= kMaxSlabBytes; }
  std::size_t read_scratch_bytes() const override { return scratch_bytes_; }

  std::optional<graph::StoredForm> stored_form() const override {
    if (node_.op == "Mul") return scaled_form(inputs_[0], inputs_[1]);
    if (node_.op != "DequantizeLinear" || node_.integer("block_size", 0) != 0) return std::nullopt;
    const auto is_costly = [](const graph::Tensor& input) {
      return input.constant && !is_cheap_to_read(input.constant);
    };
    if (std::any_of(inputs_.begin() + 1, inputs_.end(), is_costly)) return std::nullopt;
    const graph::Tensor& values = inputs_[0];
    const bool is_by_axis = inputs_[1].shape.element_count() > 1;
    return graph::StoredForm{
        .type = values.type,
        .values = values.constant,
        .scales = inputs_[1].constant,
        .zero_points = inputs_.size() > 2 ? inputs_[2].constant : nullptr,
        .run = is_by_axis ? run_of(values.shape, resolve_axis(node_.integer("axis", 1), values.shape.rank())) : 1};
  }

  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    THIMBLE_CHECK(offset_bytes <= size_bytes_ && out.size() <= size_bytes_ - offset_bytes);
    while (!out.empty()) {
      const std::size_t first = offset_bytes / slab_bytes();
      const std::size_t last = (offset_bytes + out.size() - 1) / slab_bytes();
      const Value batch = compute(first, std::min(last - first + 1, slabs_per_batch()));
      const std::span<const std::byte> rest = std::span(batch.bytes).subspan(offset_bytes - first * slab_bytes());
      const std::size_t bytes = std::min(out.size(), rest.size());
      std::copy_n(rest.begin(), bytes, out.begin());
      offset_bytes += bytes;
      out = out.subspan(bytes);
    }
    if (scratch_bytes_ > kMostSetUpBytes) release_free_heap();
  }

 private:
  std::size_t slab_bytes() const { return size_bytes_ / slabs_; }
  std::size_t slabs_per_batch() const {
    return std::clamp<std::size_t>(kBatchBytes / std::max<std::size_t>(slab_bytes(), 1), 1, slabs_);
  }

  // Each batch reads its inputs afresh, which must be cheap.
  bool inputs_suit_slabs() const {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const graph::ConstantPtr& input = inputs_[index].constant;
      if (input && input->size_bytes() > kBatchBytes && !(by_slab_[index] && input->reads_in_parts())) return false;
    }
    return true;
  }

  void measure_scratch(const graph::Graph& graph) {
    std::size_t nested = 0;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const graph::ConstantPtr& input = inputs_[index].constant;
      if (!input) continue;
      scratch_bytes_ += by_slab_[index] ? input->size_bytes() / slabs_ * slabs_per_batch() : input->size_bytes();
      nested = std::max(nested, input->read_scratch_bytes());
    }
    std::size_t own = make_kernel(graph, node_)->scratch_bytes(1);
    for (const graph::TensorId id : node_.outputs) {
      if (id == graph::kNone) continue;
      own += graph::tensor_bytes(graph.tensor(id).type, graph.tensor(id).shape) / slabs_ * slabs_per_batch();
    }
    scratch_bytes_ += std::max(own, nested);
  }

  Value compute(std::size_t first_slab, std::size_t slab_count) const {
    std::vector<Value> values(inputs_.size());
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const graph::Tensor& input = inputs_[index];
      if (by_slab_[index]) {
        Shape shape = input.shape;
        shape[0] = static_cast<std::int64_t>(slab_count);
        values[index] = make_value(input.type, shape);
        input.constant->read(input.constant->size_bytes() / slabs_ * first_slab, values[index].bytes);
      } else if (input.constant) {
        values[index] = read_constant(input);
      }
    }
    return std::move(evaluate(node_, values)[output_]);
  }

  graph::Node node_;
  std::size_t output_;
  std::vector<graph::Tensor> inputs_;
  std::vector<bool> by_slab_;
  std::size_t slabs_ = 1;
  std::size_t size_bytes_ = 0;
  std::size_t scratch_bytes_ = 0;
  int evaluations_ = 1;
};

}  // namespace

bool is_elementwise(const graph::Node& node) {
  const Op op = checked_op(node);
  const auto run = definition_of(op).run;
  return run == define_unary(op).run || run == define_binary(op).run || op == Op::Cast || op == Op::FakeQuantize;
}

std::optional<graph::Graph> unfold(const graph::Constant& constant) {
  const auto* recipe = dynamic_cast<const Recipe*>(&constant);
  return recipe != nullptr ? std::optional(recipe->as_graph()) : std::nullopt;
}

graph::ConstantPtr make_recipe(const graph::Graph& graph, const graph::Node& node, std::size_t output) {
  auto recipe = std::make_shared<Recipe>(graph, node, output);
  return recipe->evaluations() <= kMaxEvaluations ? recipe : nullptr;
}

}  // namespace thimble::ops
