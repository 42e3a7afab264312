// Operators that pick elements by their values. Of these, only TopK knows beforehand how many.
#include <algorithm>

#include "base/arithmetic.h"
#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

// Orders places in a tensor, best first. Among equals, the earlier place is the better.
struct Ranking {
  const TensorRef* values;
  bool largest_is_best = true;
  bool reversed = false;

  bool operator()(std::int32_t a, std::int32_t b) const {
    if (reversed) std::swap(a, b);
    if (values->type == DataType::float32) {
      const float x = floats_of(*values)[a];
      const float y = floats_of(*values)[b];
      if (x < y || x > y) return (x > y) == largest_is_best;
    }
    const int order = compare_elements(*values, a, b);
    return order == 0 ? a < b : (order > 0) == largest_is_best;
  }
};

void infer_top(Call& call) {
  if (count_of(call.input(1)) != 1) fail("K must be a single value");
  const int axis = call.axis(-1);
  Shape shape = call.input().shape;
  const std::int64_t count = call.input(1).data != nullptr ? integer_at(call.input(1), 0) : shape[axis];
  if (count < 0 || (count > shape[axis] && !call.bounded)) fail("K is {}, and the axis has {}", count, shape[axis]);
  shape[axis] = std::min(count, shape[axis]);
  call.set_output(call.input().type, shape);
  call.set_output(DataType::int64, shape, 1);
  call.scratch.bytes_per_thread = shape[axis] * sizeof(std::int32_t);
}

// Leaves the best of a line in `best`, in order. While they are a heap with the worst on top, most elements cost one
// comparison.
void find_top(const Ranking& ranking, const AxisSplit& split, std::int64_t start, std::int32_t* best,
              std::int64_t count) {
  for (std::int64_t i = 0; i < split.length; ++i) {
    const auto place = static_cast<std::int32_t>(start + i * split.inner);
    if (i >= count) {
      if (!ranking(place, best[0])) continue;
      std::pop_heap(best, best + count, ranking);
    }
    const std::int64_t size = std::min(i + 1, count);
    best[size - 1] = place;
    std::push_heap(best, best + size, ranking);
  }
  std::sort_heap(best, best + count, ranking);
}

void run_top(const Call& call) {
  const int axis = call.axis(-1);
  const AxisSplit from(call.input().shape, axis);
  const AxisSplit to(call.output().shape, axis);
  const Ranking ranking{&call.input(), call.flag("largest", true)};
  parallel_for(call.pool(), from.lines(), 4 * from.length, [&](std::int64_t begin, std::int64_t end, int thread) {
    auto* best = call.thread_scratch<std::int32_t>(thread);
    for (std::int64_t line = begin; line < end; ++line) {
      const std::int64_t start = from.start_of(line);
      find_top(ranking, from, start, best, to.length);
      for (std::int64_t i = 0, place = to.start_of(line); i < to.length; ++i, place += to.inner) {
        copy_element(call.output(), place, call.input(), best[i]);
        if (call.has_output(1)) set_integer(call.output(1), place, (best[i] - start) / from.inner);
      }
    }
  });
}

// NonMaxSuppression's operands.
constexpr std::size_t kScores = 1;
constexpr std::size_t kMostPerClass = 2;
constexpr std::size_t kOverlapLimit = 3;
constexpr std::size_t kScoreLimit = 4;

bool has_value(const Call& call, std::size_t index) {
  return call.has_input(index) && count_of(call.input(index)) != 0;
}

std::int64_t most_per_class(const Call& call) {
  const std::int64_t boxes = call.input().shape[1];
  if (!has_value(call, kMostPerClass)) return 0;
  const TensorRef& most = call.input(kMostPerClass);
  return most.data == nullptr ? boxes : std::clamp<std::int64_t>(integer_at(most, 0), 0, boxes);
}

struct Box {
  Box(const float* values, bool is_centred) {
    for (const int axis : {0, 1}) {
      const float first = values[axis];
      const float second = values[axis + 2];
      low[axis] = is_centred ? first - second / 2 : std::min(first, second);
      high[axis] = is_centred ? first + second / 2 : std::max(first, second);
    }
    area = (high[0] - low[0]) * (high[1] - low[1]);
  }

  bool overlaps_any(std::span<const Box> others, float limit) const {
    for (const Box& other : others) {
      if (other.low[0] >= high[0] || other.high[0] <= low[0]) continue;
      if (other.low[1] >= high[1] || other.high[1] <= low[1]) continue;
      const float shared = shared_length(other, 0) * shared_length(other, 1);
      if (shared / (area + other.area - shared) > limit) return true;
    }
    return false;
  }

  float shared_length(const Box& other, int axis) const {
    return std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
  }

  float low[2]{};
  float high[2]{};
  float area;
};

void infer_suppression(Call& call) {
  for (const std::size_t index : {0, 1}) {
    call.require_rank(index, 3, 3);
    call.require_type(index, DataType::float32);
  }
  const Shape& boxes = call.input().shape;
  const Shape& scores = call.input(kScores).shape;
  if (!call.agree(boxes[0], scores[0]) || !call.agree(boxes[1], scores[2]) || !call.agree(boxes[2], 4)) {
    fail("boxes of {} do not suit scores of {}", boxes.to_string(), scores.to_string());
  }
  call.set_output(DataType::int64, {checked_multiply(scores[0] * scores[1], most_per_class(call)), 3});
  call.outputs_are_bounds = true;
  call.scratch.shared_bytes = boxes[1] * sizeof(std::int32_t) + most_per_class(call) * sizeof(Box);
}

struct Selection {
  std::int64_t batch;
  std::int64_t label;
  std::int64_t box;
};

// Returns how many it selected.
std::int64_t suppress_class(const Call& call, std::int64_t batch, std::int64_t label, Selection* selected) {
  const Shape& shape = call.input(kScores).shape;
  const float* boxes = floats_of(call.input()) + batch * shape[2] * 4;
  const TensorRef scores{DataType::float32, {}, floats_of(call.input(kScores)) + (batch * shape[1] + label) * shape[2]};
  const bool takes_all = !has_value(call, kScoreLimit);
  const double score_limit = takes_all ? 0 : real_at(call.input(kScoreLimit), 0);
  const Ranking best_on_top{&scores, true, true};
  auto* const heap = call.shared_scratch<std::int32_t>();
  auto* const kept = reinterpret_cast<Box*>(heap + shape[2]);
  std::int32_t* end = heap;
  for (std::int32_t box = 0; box < shape[2]; ++box) {
    if (!takes_all && !(floats_of(scores)[box] > score_limit)) continue;
    *end++ = box;
    std::push_heap(heap, end, best_on_top);
  }

  const auto limit = static_cast<float>(has_value(call, kOverlapLimit) ? real_at(call.input(kOverlapLimit), 0) : 0);
  const bool is_centred = call.flag("center_point_box");
  const std::int64_t most = most_per_class(call);
  std::int64_t count = 0;
  while (end != heap && count < most) {
    std::pop_heap(heap, end--, best_on_top);
    const Box box(boxes + 4 * std::int64_t{*end}, is_centred);
    if (box.overlaps_any({kept, kept + count}, limit)) continue;
    kept[count] = box;
    selected[count++] = {batch, label, *end};
  }
  return count;
}

void run_suppression(const Call& call) {
  const Shape& scores = call.input(kScores).shape;
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < scores[0] * scores[1]; ++i) {
    count += suppress_class(call, i / scores[1], i % scores[1], static_cast<Selection*>(call.output().data) + count);
  }
  call.output().shape[0] = count;
}

void infer_non_zero(Call& call) {
  call.set_output(DataType::int64, {std::max(call.input().shape.rank(), 1), count_of(call.input())});
  call.outputs_are_bounds = true;
}

// The places go in the first row, and then become coordinates from the last row up.
void run_non_zero(const Call& call) {
  const TensorRef& in = call.input();
  auto* out = static_cast<std::int64_t*>(call.output().data);
  std::int64_t count = 0;
  for (std::int64_t i = 0, size = count_of(in); i < size; ++i) {
    if (real_at(in, i) != 0) out[count++] = i;
  }
  for (int axis = in.shape.rank() - 1; axis > 0; --axis) {
    for (std::int64_t i = 0; i < count; ++i) {
      out[axis * count + i] = out[i] % in.shape[axis];
      out[i] /= in.shape[axis];
    }
  }
  call.output().shape[1] = count;
}

}  // namespace

Definition define_select(Op op) {
  if (op == Op::TopK) return {infer_top, run_top, true, 0, operand(1), operand(1)};
  if (op == Op::NonZero) return {infer_non_zero, run_non_zero};
  return {infer_suppression, run_suppression, true, 0, operand(kMostPerClass), operand(kMostPerClass)};
}

}  // namespace thimble::ops
