// Reading and writing a tensor at computed indices.
#include <cstring>

#include "ops/families/combine.h"
#include "ops/families/families.h"
#include "ops/loop.h"

namespace thimble::ops {
namespace {

// Called for each block of `size` elements, with its place in the data and among the gathered values or the updates.
using BlockBody = FunctionRef<void(std::int64_t in_data, std::int64_t in_list, std::int64_t size)>;

std::int64_t index_at(const TensorRef& indices, std::int64_t position, std::int64_t extent) {
  const std::int64_t index = integer_at(indices, position);
  if (index < -extent || index >= extent) fail("the index {} is outside an axis of size {}", index, extent);
  return index < 0 ? index + extent : index;
}

void copy_block(const TensorRef& to, std::int64_t to_start, const TensorRef& from, std::int64_t from_start,
                std::int64_t size) {
  if (size == 1) return copy_element(to, to_start, from, from_start);
  std::memcpy(address_of(to, to_start), address_of(from, from_start), size * graph::element_bytes(to.type));
}

void infer_gather(Call& call) {
  call.require_integers(1);
  const Shape& data = call.input().shape;
  const int axis = call.axis(0);
  const Shape front = joined(sub_shape(data, 0, axis), call.input(1).shape);
  call.set_output(call.input().type, joined(front, sub_shape(data, axis + 1, data.rank())));
}

void run_gather(const Call& call) {
  const TensorRef& data = call.input();
  const TensorRef& indices = call.input(1);
  const AxisSplit split(data.shape, call.axis(0));
  const std::int64_t count = count_of(indices);
  for (std::int64_t i = 0; i < count; ++i) index_at(indices, i, split.length);  // Threads must not throw.
  Loop loop;
  loop.add_axis(split.outer, {count * split.inner, split.length * split.inner, 0});
  loop.add_axis(count, {split.inner, 0, 1});
  loop.for_each(call.pool(), split.inner + 4, [&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      const std::int64_t start = run.at(1, i) + index_at(indices, run.at(2, i), split.length) * split.inner;
      copy_block(call.output(), run.at(0, i), data, start, split.inner);
    }
  });
}

// The shape of what GatherElements reads and ScatterElements writes.
Shape element_list_shape(const Call& call) {
  const Shape& data = call.input().shape;
  const Shape& indices = call.input(1).shape;
  const int axis = call.axis(0);
  bool fits = indices.rank() == data.rank();
  for (int i = 0; fits && i < data.rank(); ++i) fits = i == axis || indices[i] <= data[i] || call.bounded;
  if (!fits) fail("indices of {} do not suit data of {}", indices.to_string(), data.to_string());
  return indices;
}

void for_each_element(const Call& call, BlockBody body) {
  const Shape& data = call.input().shape;
  const TensorRef& indices = call.input(1);
  const int axis = call.axis(0);
  const Shape data_strides = strides_of(data);
  const Shape list_strides = strides_of(indices.shape);
  Loop loop;
  for (int i = 0; i < data.rank(); ++i)
    loop.add_axis(indices.shape[i], {list_strides[i], i == axis ? 0 : data_strides[i]});
  loop.for_each([&](const Loop::Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      body(run.at(1, i) + index_at(indices, run.at(0, i), data[axis]) * data_strides[axis], run.at(0, i), 1);
    }
  });
}

// The shape of what GatherND reads and ScatterND writes.
Shape tuple_list_shape(const Call& call) {
  call.require_rank(1, 1);
  const Shape& data = call.input().shape;
  const Shape& indices = call.input(1).shape;
  const int last = indices.rank() - 1;
  const std::int64_t batch_axes = call.node.integer("batch_dims", 0);
  bool fits = batch_axes >= 0 && batch_axes <= last && batch_axes + indices[last] <= data.rank();
  for (int i = 0; fits && i < batch_axes; ++i) fits = call.agree(indices[i], data[i]);
  if (!fits) fail("indices of {} do not suit data of {}", indices.to_string(), data.to_string());
  return joined(sub_shape(indices, 0, last),
                sub_shape(data, static_cast<int>(batch_axes + indices[last]), data.rank()));
}

void for_each_tuple(const Call& call, BlockBody body) {
  const Shape& data = call.input().shape;
  const TensorRef& indices = call.input(1);
  const int last = indices.shape.rank() - 1;
  const auto first_axis = static_cast<int>(call.node.integer("batch_dims", 0));
  const auto depth = static_cast<int>(indices.shape[last]);
  const std::int64_t size = product(data, first_axis + depth, data.rank());
  const std::int64_t tuples_per_batch = product(indices.shape, first_axis, last);
  for (std::int64_t tuple = 0, tuples = product(indices.shape, 0, last); tuple < tuples; ++tuple) {
    std::int64_t block = tuple / tuples_per_batch;
    for (int i = 0; i < depth; ++i) {
      block = block * data[first_axis + i] + index_at(indices, tuple * depth + i, data[first_axis + i]);
    }
    body(block * size, tuple * size, size);
  }
}

bool takes_tuples(const Call& call) { return call.op == Op::GatherND || call.op == Op::ScatterND; }

Shape list_shape(const Call& call) {
  call.require_integers(1);
  return takes_tuples(call) ? tuple_list_shape(call) : element_list_shape(call);
}

void for_each_block(const Call& call, BlockBody body) {
  takes_tuples(call) ? for_each_tuple(call, body) : for_each_element(call, body);
}

void infer_gather_list(Call& call) { call.set_output(call.input().type, list_shape(call)); }

void run_gather_list(const Call& call) {
  for_each_block(call, [&](std::int64_t in_data, std::int64_t in_list, std::int64_t size) {
    copy_block(call.output(), in_list, call.inputs[0], in_data, size);
  });
}

Op reduction_of(const Call& call) {
  constexpr Op kReductions[] = {Op::Identity, Op::Add, Op::Mul, Op::Max, Op::Min};
  return kReductions[choice(call.node, "reduction", "none add mul max min")];
}

void infer_scatter(Call& call) {
  reduction_of(call);
  call.require_type(2, call.input().type);
  const Shape expected = list_shape(call);
  const Shape& updates = call.input(2).shape;
  if (updates != expected && !call.bounded) {
    fail("the updates are {}, and must be {}", updates.to_string(), expected.to_string());
  }
  infer_like_input(call);
  call.outputs_are_bounds = call.first_input_is_bound;
}

void run_scatter(const Call& call) {
  const TensorRef& out = call.output();
  const TensorRef& updates = call.input(2);
  const Op reduction = reduction_of(call);
  copy_all(out, call.input());
  for_each_block(call, [&](std::int64_t in_data, std::int64_t in_list, std::int64_t size) {
    if (reduction == Op::Identity) return copy_block(out, in_data, updates, in_list, size);
    for (std::int64_t i = 0; i < size; ++i) {
      combine_elements(reduction, out, in_data + i, out, in_data + i, updates, in_list + i);
    }
  });
}

}  // namespace

Definition define_gather(Op op) {
  if (op == Op::Gather) return {infer_gather, run_gather, true};
  if (op == Op::GatherElements || op == Op::GatherND) return {infer_gather_list, run_gather_list};
  return {infer_scatter, run_scatter};
}

}  // namespace thimble::ops
