#include "ops/loop.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/thread_pool.h"
#include "kernels/kernel_set.h"

namespace thimble::ops {
namespace {

// Waking a worker costs about as much as touching this many elements.
constexpr std::int64_t kElementsPerTask = 16384;
constexpr std::int64_t kTasksPerThread = 4;

template <std::int64_t kBytes>
void copy_run(std::byte* to, const std::byte* from, const Loop::Run& run) {
  to += run.start[0] * kBytes;
  from += run.start[1] * kBytes;
  const std::int64_t to_step = run.step[0] * kBytes;
  const std::int64_t from_step = run.step[1] * kBytes;
  const std::int64_t count = run.count;
  if (to_step == kBytes && from_step == kBytes && count > 4) {
    std::memcpy(to, from, static_cast<std::size_t>(count * kBytes));
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, kBytes);
}

}  // namespace

void parallel_for(ThreadPool& pool, std::int64_t count, std::int64_t item_cost, RangeBody body) {
  if (count <= 0) return;
  const std::int64_t items_per_task =
      std::max<std::int64_t>(kElementsPerTask / std::max<std::int64_t>(item_cost, 1), 1);
  const std::int64_t tasks = std::min(count / items_per_task, pool.threads() * kTasksPerThread);
  if (tasks <= 1 || pool.threads() == 1) {
    body(0, count, 0);
    return;
  }
  pool.run(static_cast<int>(tasks),
           [&](int task, int thread) { body(count * task / tasks, count * (task + 1) / tasks, thread); });
}

void for_each_strip(ThreadPool& pool, const AxisSplit& split,
                    FunctionRef<void(std::int64_t line, std::int64_t count)> body) {
  parallel_for(pool, split.lines(), split.length, [&](std::int64_t line, std::int64_t end, int) {
    while (line < end) {
      const std::int64_t count = std::min({split.inner - line % split.inner, end - line, kMaxStripLines});
      body(line, count);
      line += count;
    }
  });
}

graph::Shape strides_of(const graph::Shape& shape) {
  graph::Shape strides = shape;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Loop::Loop(const graph::Shape& shape, std::initializer_list<const graph::Shape*> operands) {
  std::array<Offsets, graph::Shape::kMaxRank> steps{};
  std::size_t operand = 0;
  for (const graph::Shape* own : operands) {
    const graph::Shape strides = strides_of(*own);
    for (int axis = 0; axis < own->rank(); ++axis) {
      if ((*own)[axis] != 1) steps[shape.rank() - own->rank() + axis][operand] = strides[axis];
    }
    ++operand;
  }
  for (int axis = 0; axis < shape.rank(); ++axis) add_axis(shape[axis], steps[axis]);
}

void Loop::add_axis(std::int64_t extent, const Offsets& steps) {
  if (extent == 1) return;
  Axis& outer = axes_[last_];
  bool merges = true;
  for (std::size_t operand = 0; operand < kOperands; ++operand) {
    merges = merges && outer.steps[operand] == steps[operand] * extent;
  }
  if (merges || outer.extent == 1) {
    outer = {outer.extent * extent, steps};
  } else {
    THIMBLE_CHECK(last_ + 1 < kMaxAxes);
    axes_[++last_] = {extent, steps};
  }
}

std::int64_t Loop::count() const {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis <= last_; ++axis) count *= axes_[axis].extent;
  return count;
}

void Loop::for_each(ThreadPool& pool, std::int64_t item_cost, Body body) const {
  parallel_for(pool, count(), item_cost,
               [&](std::int64_t begin, std::int64_t end, int thread) { for_range(begin, end, thread, body); });
}

void Loop::for_range(std::int64_t begin, std::int64_t end, int thread, Body body) const {
  if (begin >= end) return;
  std::array<std::int64_t, kMaxAxes> position{};
  Run run{{}, axes_[last_].steps, 0, thread};
  const auto move = [&](std::size_t axis, std::int64_t distance) {
    position[axis] += distance;
    for (std::size_t i = 0; i < kOperands; ++i) run.start[i] += distance * axes_[axis].steps[i];
  };
  std::int64_t rest = begin;
  for (std::size_t axis = last_; rest != 0; --axis) {
    move(axis, rest % axes_[axis].extent);
    rest /= axes_[axis].extent;
  }
  while (true) {
    run.count = std::min(axes_[last_].extent - position[last_], end - begin);
    body(run);
    begin += run.count;
    if (begin == end) return;
    if (position[last_] != 0) move(last_, -position[last_]);
    std::size_t axis = last_ - 1;
    for (; position[axis] + 1 == axes_[axis].extent; --axis) move(axis, -position[axis]);
    move(axis, 1);
  }
}

// Applies where the innermost axis is contiguous only in the output, and another one is in the input.
bool Loop::copy_as_transpose(const Call& call, std::byte* to, const std::byte* from) const {
  const Axis& columns = axes_[last_];
  if (columns.steps[0] != 1 || columns.steps[1] <= 1) return false;
  const Axis* end = axes_.data() + last_;
  const Axis* rows = std::find_if(axes_.data(), end, [](const Axis& axis) { return axis.steps[1] == 1; });
  if (rows == end || rows->extent < 4) return false;
  Loop planes;
  for (const Axis* axis = axes_.data(); axis != end; ++axis) {
    if (axis != rows) planes.add_axis(axis->extent, axis->steps);
  }
  planes.add_axis(rows->extent, rows->steps);
  // Moving floats changes no bit, so any instruction set gives the reference result, for integers too.
  const kernels::KernelSet& simd = call.simd != nullptr ? *call.simd : kernels::default_set();
  planes.for_each(call.pool(), columns.extent, [&](const Run& run) {
    // In strips, so that each cache line that is loaded is still there when the rest of it is needed.
    constexpr std::int64_t kStrip = 64;
    for (std::int64_t left = 0; left < columns.extent; left += kStrip) {
      simd.transpose({static_cast<int>(std::min(kStrip, columns.extent - left)), static_cast<int>(run.count)},
                     {reinterpret_cast<const float*>(from) + run.start[1] + left * columns.steps[1], columns.steps[1]},
                     {reinterpret_cast<float*>(to) + run.start[0] + left, run.step[0]});
    }
  });
  return true;
}

void Loop::copy(const Call& call, const TensorRef& to, std::int64_t to_start, const TensorRef& from,
                std::int64_t from_start) const {
  if (count() == 0) return;
  std::byte* out = address_of(to, to_start);
  const std::byte* in = address_of(from, from_start);
  const std::size_t bytes = graph::element_bytes(to.type);
  if (bytes == 4 && copy_as_transpose(call, out, in)) return;
  const auto copy_one = bytes == 4 ? copy_run<4> : bytes == 8 ? copy_run<8> : bytes == 2 ? copy_run<2> : copy_run<1>;
  for_each(call.pool(), 1, [&](const Run& run) { copy_one(out, in, run); });
}

}  // namespace thimble::ops
