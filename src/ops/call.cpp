#include "ops/call.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace thimble::ops {
namespace {

constexpr std::size_t kScratchAlignment = 64;

void require_within_limit(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail("the result would have an axis of size {}", extent);
    // An empty axis counts as 1, so that the strides of an empty tensor cannot overflow either.
    if (extent > kMaxElements / count) {
      fail("the result would be {}, and the limit is {} elements", shape.to_string(), kMaxElements);
    }
    count *= std::max<std::int64_t>(extent, 1);
  }
}

}  // namespace

std::size_t Scratch::total_bytes(int threads) const {
  return round_up(shared_bytes, kScratchAlignment) +
         round_up(bytes_per_thread, kScratchAlignment) * static_cast<std::size_t>(threads);
}

const TensorRef& Call::input(std::size_t index) const {
  if (!has_input(index)) fail("input {} is missing", index);
  return inputs[index];
}

void Call::set_output(DataType type, const Shape& shape, std::size_t index) const {
  if (!has_output(index)) return;
  require_within_limit(shape);
  outputs[index].type = type;
  outputs[index].shape = shape;
}

bool Call::is_known(std::size_t index) const {
  if (!has_input(index) || least.empty()) return true;
  const TensorRef& most = inputs[index];
  return most.data != nullptr && std::memcmp(most.data, least[index].data, bytes_of(most)) == 0;
}

int Call::axis(std::int64_t fallback) const {
  return resolve_axis(node.integer("axis", fallback), input().shape.rank());
}

void Call::require_type(std::size_t index, DataType type) const {
  if (!has_input(index) || inputs[index].type == type) return;
  fail("input {} is {}, and must be {}", index, graph::type_name(inputs[index].type), graph::type_name(type));
}

void Call::require_real(std::size_t index) const {
  if (has_input(index) && !is_real(inputs[index].type)) require_type(index, DataType::float32);
}

void Call::require_integers(std::size_t index) const {
  if (has_input(index) && is_real(inputs[index].type)) require_type(index, DataType::int64);
}

void Call::require_one_element(std::size_t index) const {
  if (!has_input(index) || agree(count_of(inputs[index]), 1)) return;
  fail("input {} is {}, and must be a single value", index, inputs[index].shape.to_string());
}

void Call::require_rank(std::size_t index, int least_rank, int most_rank) const {
  if (!has_input(index)) return;
  const Shape& shape = inputs[index].shape;
  if (shape.rank() < least_rank) fail("input {} is {}, and needs {} axes", index, shape.to_string(), least_rank);
  if (shape.rank() > most_rank) fail("input {} is {}, and can have only {} axes", index, shape.to_string(), most_rank);
}

void infer_like_input(Call& call) { call.set_output(call.input().type, call.input().shape); }

int resolve_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} in a tensor of {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape resolve_axes(const Shape& axes, int rank) {
  Shape resolved;
  for (const std::int64_t given : axes) {
    const int axis = resolve_axis(given, rank);
    if ((axis_mask(resolved) >> axis & 1U) != 0) fail("axis {} is named twice", axis);
    resolved.push_back(axis);
  }
  return resolved;
}

unsigned axis_mask(const Shape& axes) {
  unsigned mask = 0;
  for (const std::int64_t axis : axes) mask |= 1U << axis;
  return mask;
}

Shape integer_list(const TensorRef& tensor) {
  if (is_real(tensor.type)) fail("a list of sizes or axes is {}, not integers", graph::type_name(tensor.type));
  Shape list;
  for (std::int64_t i = 0, count = count_of(tensor); i < count; ++i) list.push_back(integer_at(tensor, i));
  return list;
}

std::int64_t product(const Shape& shape, int begin, int end) {
  std::int64_t count = 1;
  for (int axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

Shape sub_shape(const Shape& shape, int begin, int end) {
  return Shape(std::span(shape.begin() + begin, shape.begin() + end));
}

Shape joined(Shape front, const Shape& back) {
  for (const std::int64_t extent : back) front.push_back(extent);
  return front;
}

Shape broadcast(const Call& call, const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& extent = result[result.rank() - shorter.rank() + axis];
    if (shorter[axis] == 1) continue;
    if (extent != 1 && !call.agree(extent, shorter[axis])) {
      fail("the shapes {} and {} do not broadcast", a.to_string(), b.to_string());
    }
    extent = extent == 1 ? shorter[axis] : std::max(extent, shorter[axis]);
  }
  return result;
}

void require_broadcasts_to(const Call& call, std::size_t index, const Shape& shape) {
  if (!call.has_input(index)) return;
  const Shape& given = call.input(index).shape;
  const Shape both = broadcast(call, given, shape);
  if (both == shape || (call.bounded && both.rank() == shape.rank())) return;
  fail("input {} is {}, which does not broadcast to {}", index, given.to_string(), shape.to_string());
}

AxisSplit::AxisSplit(const Shape& shape, int begin, int end)
    : outer(product(shape, 0, begin)), length(product(shape, begin, end)), inner(product(shape, end, shape.rank())) {}

void refuse_mode(std::string_view key, std::string_view value) { fail("the {} \"{}\" is not implemented", key, value); }

int choice(const graph::Node& node, std::string_view key, std::string_view choices) {
  if (node.find(key) == nullptr) return 0;
  const std::string_view value = node.text(key, "");
  for (int position = 0; !choices.empty(); ++position) {
    const std::string_view word = choices.substr(0, choices.find(' '));
    if (word == value) return position;
    choices.remove_prefix(std::min(word.size() + 1, choices.size()));
  }
  refuse_mode(key, value);
}

}  // namespace thimble::ops
