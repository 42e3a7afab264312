#include "ops/value_range.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "ops/evaluate.h"
#include "ops/registry.h"
#include "ops/set_up.h"

namespace thimble::ops {
namespace {

// How an operator's result follows its inputs. With `any`, the extremes lie where the first input is at one end of its
// range, and the others are all at one end of theirs.
enum class Monotony { none, first_input, any };

Monotony monotony_of(const graph::Node& node) {
  // Between two numbers that are true, there can be a zero.
  if (node.op == "Cast" && node.integer("to", 0) == static_cast<std::int64_t>(DataType::boolean)) return Monotony::none;
  if (only_reshapes(node)) return Monotony::first_input;
  for (const char* op : {"Add", "And", "Concat", "Greater", "GreaterOrEqual", "If", "Less", "LessOrEqual", "Max", "Min",
                         "Mul", "Not", "Or", "Sub", "Sum", "Where"}) {
    if (node.op == op) return Monotony::any;
  }
  for (const char* op : {"Cast", "Ceil", "Clip", "Div", "Expand", "Floor", "Gather", "Neg", "ReduceMax", "ReduceMin",
                         "ReduceProd", "ReduceSum", "Relu", "Slice", "Split", "Transpose"}) {
    if (node.op == op) return Monotony::first_input;
  }
  return Monotony::none;
}

void widen(ValueRange& range, const Value& value) {
  const TensorRef candidate = ref_of(value);
  const TensorRef least = ref_of(range.least);
  const TensorRef most = ref_of(range.most);
  for (std::int64_t i = 0; i < count_of(candidate); ++i) {
    if (real_at(candidate, i) < real_at(least, i)) copy_element(least, i, candidate, i);
    if (real_at(candidate, i) > real_at(most, i)) copy_element(most, i, candidate, i);
  }
}

class RangeFinder {
 public:
  RangeFinder(const graph::Graph& graph, bool follows_conditions)
      : graph_(graph), follows_conditions_(follows_conditions) {}

  std::optional<ValueRange> find(graph::TensorId id) {
    const graph::Tensor& tensor = graph_.tensor(id);
    if (--visits_left_ < 0 || tensor.shape_is_bound || tensor.shape.element_count() > kMaxListElements) return {};
    if (tensor.constant && !is_cheap_to_read(tensor.constant)) return {};
    if (tensor.constant) return ValueRange{read_constant(tensor), read_constant(tensor)};
    if (tensor.type != DataType::boolean) return range_from_producer(id);
    std::optional<ValueRange> range = follows_conditions_ ? range_from_producer(id) : std::nullopt;
    if (range) return range;
    range = {make_value(tensor.type, tensor.shape), make_value(tensor.type, tensor.shape)};
    std::ranges::fill(range->most.bytes, std::byte{1});
    return range;
  }

 private:
  std::optional<ValueRange> range_from_producer(graph::TensorId id) {
    for (const graph::Node& node : graph_.nodes | std::views::reverse) {
      const auto output = std::ranges::find(node.outputs, id);
      if (output == node.outputs.end()) continue;
      if (node.op == "Shape" || node.op == "Size") return range_of_extents(node);
      return range_at_corners(node, static_cast<std::size_t>(output - node.outputs.begin()));
    }
    return {};
  }

  ValueRange range_of_extents(const graph::Node& node) const {
    const graph::Tensor& measured = graph_.tensor(node.inputs[0]);
    const TensorRef input{measured.type, measured.shape};
    const Value most = evaluate(node, std::span(&input, 1))[0];
    return {measured.shape_is_bound ? make_value(most.type, most.shape) : most, most};
  }

  std::optional<ValueRange> range_at_corners(const graph::Node& node, std::size_t output) {
    const Monotony monotony = monotony_of(node);
    if (monotony == Monotony::none) return {};
    std::vector<ValueRange> ranges(node.inputs.size());
    for (std::size_t index = 0; index < ranges.size(); ++index) {
      if (node.inputs[index] == graph::kNone) continue;
      std::optional<ValueRange> range = find(node.inputs[index]);
      if (!range) return {};
      if (index > 0 && monotony == Monotony::first_input && range->least.bytes != range->most.bytes) return {};
      ranges[index] = std::move(*range);
    }
    std::optional<ValueRange> result;
    std::vector<TensorRef> inputs(ranges.size());
    for (unsigned corner = 0; corner < 4; ++corner) {
      for (std::size_t index = 0; index < ranges.size(); ++index) {
        const bool high = (corner & (index == 0 ? 1U : 2U)) != 0;
        inputs[index] = ref_of(high ? ranges[index].most : ranges[index].least);
      }
      const Value value = evaluate(node, inputs)[output];
      if (!result) result = ValueRange{value, value};
      widen(*result, value);
    }
    return result;
  }

  const graph::Graph& graph_;
  bool follows_conditions_;  // A size seldom gains by that, and it would use up the visits.
  int visits_left_ = 256;    // Bounds the recursion, whatever the graph.
};

}  // namespace

std::optional<ValueRange> find_value_range(const graph::Graph& graph, graph::TensorId id) {
  return RangeFinder(graph, graph.tensor(id).type == DataType::boolean).find(id);
}

std::vector<SizeLimit> find_size_limits(const graph::Graph& graph, const graph::Node& node) {
  std::vector<SizeLimit> limits;
  for (unsigned operands = definition_of(checked_op(node)).size_operands; operands != 0; operands &= operands - 1) {
    const graph::TensorId id = node.input(std::countr_zero(operands));
    if (id == graph::kNone || graph.tensor(id).constant) continue;
    if (std::optional<ValueRange> range = find_value_range(graph, id)) limits.push_back({id, std::move(*range)});
  }
  return limits;
}

}  // namespace thimble::ops
