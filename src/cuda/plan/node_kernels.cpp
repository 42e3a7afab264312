#include "cuda/plan/node_kernels.h"

#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <string_view>

#include "base/arithmetic.h"
#include "base/error.h"
#include "cuda/plan/builder.h"

namespace thimble::cuda {
namespace {

using graph::Shape;
using kernels::Binary;

constexpr std::array<std::pair<std::string_view, Binary>, 7> kArithmetic{{{"Add", Binary::add},
                                                                          {"Sub", Binary::subtract},
                                                                          {"Mul", Binary::multiply},
                                                                          {"Div", Binary::divide},
                                                                          {"Min", Binary::minimum},
                                                                          {"Max", Binary::maximum},
                                                                          {"PRelu", Binary::prelu}}};
// Their first input is data, and any others are lists of integers.
constexpr std::array<std::string_view, 5> kOfOneTensor{"Transpose", "Split", "Slice", "Expand", "Softmax"};

std::optional<Binary> arithmetic_of(std::string_view op) {
  const auto* found = std::ranges::find(kArithmetic, op, &std::pair<std::string_view, Binary>::first);
  return found != kArithmetic.end() ? std::optional(found->second) : std::nullopt;
}

// The first `rank` axes of a shape.
Axes axes_of(const Shape& shape, int rank) {
  Axes axes;
  for (int axis = 0; axis < rank; ++axis) axes.extents[axis] = static_cast<int>(shape[axis]);
  return axes;
}

// A row-major tensor of this shape, broadcast to `rank` axes.
Strided strided(Address start, const Shape& shape, int rank) {
  Strided tensor{start};
  int stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    tensor.strides[axis + rank - shape.rank()] = shape[axis] == 1 ? 0 : stride;
    stride *= static_cast<int>(shape[axis]);
  }
  return tensor;
}

void advance(Strided& tensor, int axis, std::int64_t positions) {
  tensor.start.offset_bytes += positions * tensor.strides[axis] * static_cast<std::ptrdiff_t>(sizeof(float));
}

class NodeAdder {
 public:
  NodeAdder(Builder& builder, const program::Node& stage)
      : builder_(builder),
        stage_(stage),
        node_(stage.node),
        result_(shape_of(stage.outputs[0])),
        rank_(result_.rank()) {}

  std::string add() {
    if (const std::optional<Binary> operation = arithmetic_of(node_.op)) {
      builder_.kernels.emplace_back(
          Combine{axes_of(result_, rank_), input(0), input(1), builder_.whole(stage_.outputs[0].row), *operation});
      return "broadcast";
    }
    if (node_.op == "MatMul") return multiply();
    if (node_.op == "Softmax") return softmax();
    if (node_.op == "Concat") {
      join_or_split(stage_.outputs[0], stage_.inputs, true);
    } else if (node_.op == "Split") {
      join_or_split(stage_.inputs[0], stage_.outputs, false);
    } else {
      const Strided from = node_.op == "Transpose" ? transposed() : node_.op == "Slice" ? sliced() : input(0);
      builder_.kernels.emplace_back(Rearrange{axes_of(result_, rank_), from, tensor(stage_.outputs[0])});
    }
    return "rearrange";
  }

 private:
  const Shape& shape_of(const program::Operand& operand) const { return builder_.graph().tensor(operand.tensor).shape; }
  Strided tensor(const program::Operand& operand) {
    return strided(builder_.operand(operand), shape_of(operand), rank_);
  }
  Strided input(std::size_t index) { return tensor(stage_.inputs[index]); }
  int from_front(std::int64_t axis) const { return static_cast<int>(axis < 0 ? axis + rank_ : axis); }

  // Empty if it was left out.
  std::vector<std::int64_t> integers(std::size_t index) const {
    if (node_.input(index) == graph::kNone) return {};
    const graph::Tensor& list = builder_.graph().tensor(node_.input(index));
    const auto read = [&]<class T>(std::vector<T> values) {
      if (!builder_.host().read_constant(*list.constant, std::as_writable_bytes(std::span(values))))
        fail("cannot read the weights");
      return std::vector<std::int64_t>(values.begin(), values.end());
    };
    const auto count = static_cast<std::size_t>(list.shape.element_count());
    return list.type == DataType::int32 ? read(std::vector<std::int32_t>(count))
                                        : read(std::vector<std::int64_t>(count));
  }

  Strided transposed() {
    const Strided stored = input(0);
    const std::span<const std::int64_t> order = node_.integers("perm");
    Strided read = stored;
    for (int axis = 0; axis < rank_; ++axis)
      read.strides[axis] = stored.strides[order.empty() ? rank_ - 1 - axis : from_front(order[axis])];
    return read;
  }

  // The result's shape says where each axis ends.
  Strided sliced() {
    Strided read = input(0);
    const std::vector<std::int64_t> starts = integers(1);
    const std::vector<std::int64_t> axes = integers(3);
    const std::vector<std::int64_t> steps = integers(4);
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const int axis = axes.empty() ? static_cast<int>(i) : from_front(axes[i]);
      const std::int64_t extent = shape_of(stage_.inputs[0])[axis];
      advance(read, axis, std::clamp<std::int64_t>(starts[i] < 0 ? starts[i] + extent : starts[i], 0, extent - 1));
      if (!steps.empty() && result_[axis] > 1) read.strides[axis] *= static_cast<int>(steps[i]);
    }
    return read;
  }

  void join_or_split(const program::Operand& all, std::span<const program::Operand> parts, bool joins) {
    const int axis = from_front(node_.integer("axis", 0));
    Strided place = tensor(all);
    for (const program::Operand& part : parts) {
      const Strided own = tensor(part);
      builder_.kernels.emplace_back(
          Rearrange{axes_of(shape_of(part), rank_), joins ? own : place, joins ? place : own});
      advance(place, axis, shape_of(part)[axis]);
    }
  }

  std::string multiply() {
    const Shape& left = shape_of(stage_.inputs[0]);
    const auto rows = static_cast<int>(result_[rank_ - 2]);
    builder_.kernels.emplace_back(
        MultiplyMatrices{axes_of(result_, rank_ - 2), input(0), input(1), builder_.whole(stage_.outputs[0].row), rows,
                         static_cast<int>(left[left.rank() - 1]), divide_up(rows, MultiplyMatrices::kRows),
                         static_cast<int>(result_[rank_ - 1])});
    return "matrix product";
  }

  std::string softmax() {
    const int axis = from_front(node_.integer("axis", -1));
    std::int64_t inner = 1;
    for (int later = axis + 1; later < rank_; ++later) inner *= result_[later];
    builder_.kernels.emplace_back(SoftmaxLines{builder_.operand(stage_.inputs[0]),
                                               builder_.whole(stage_.outputs[0].row),
                                               static_cast<int>(result_.element_count() / result_[axis]),
                                               static_cast<int>(result_[axis]), static_cast<int>(inner)});
    return "softmax";
  }

  Builder& builder_;
  const program::Node& stage_;
  const graph::Node& node_;
  const Shape& result_;
  const int rank_;
};

}  // namespace

bool has_node_kernels(const program::Node& node, const graph::Graph& graph) {
  const auto is_data = [&](const program::Operand& operand) {
    if (operand.tensor == graph::kNone || operand.shape_slot >= 0) return false;
    const graph::Tensor& tensor = graph.tensor(operand.tensor);
    return tensor.type == DataType::float32 && tensor.shape.rank() <= kMostAxes && tensor.shape.element_count() > 0 &&
           tensor.shape.element_count() <= INT_MAX / 4;
  };
  const auto is_known = [](const program::Operand& operand) {
    return operand.tensor == graph::kNone || operand.is_constant();
  };
  const auto is_matrix = [&](const program::Operand& operand) {
    return graph.tensor(operand.tensor).shape.rank() >= 2;
  };
  const std::string& op = node.node.op;
  if (!node.conditions.empty() || !std::ranges::all_of(node.outputs, is_data)) return false;
  if (std::ranges::count(kOfOneTensor, op) > 0)
    return is_data(node.inputs[0]) && std::ranges::all_of(std::span(node.inputs).subspan(1), is_known);
  if (!std::ranges::all_of(node.inputs, is_data)) return false;
  if (op == "MatMul") return std::ranges::all_of(node.inputs, is_matrix);
  return op == "Concat" || (arithmetic_of(op) && node.inputs.size() == 2);
}

std::string add_node(Builder& builder, const program::Node& node) { return NodeAdder(builder, node).add(); }

}  // namespace thimble::cuda
