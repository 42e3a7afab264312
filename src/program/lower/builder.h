// The state of lowering: the program so far, and the forms in which each tensor can be had.
#pragma once

#include <list>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/uses.h"
#include "program/program.h"

namespace thimble::program {

// How a tensor's axes map to a view.
enum class Order {
  nchw,
  nhwc,
  flat,  // A whole tensor as it is: one row, with the last axis as channels.
};

class Builder {
 public:
  Builder(const graph::Graph& graph, Program& program);

  const graph::Graph& graph() const { return graph_; }
  const graph::Uses& uses() const { return uses_; }
  const graph::Shape& shape_of(graph::TensorId id) const { return graph_.tensor(id).shape; }

  // Floats that are not constant, not empty and of a known shape.
  bool can_view(graph::TensorId id) const;
  bool can_be_image(graph::TensorId id) const { return can_view(id) && shape_of(id).rank() == 4; }
  // The order in which the tensor comes in rows, if it does or can without being copied whole.
  std::optional<Order> banded_order(graph::TensorId id) const;

  // Each adds a stage if the tensor is not yet in that form.
  conv::View view_of(graph::TensorId id, Order order);
  int whole_row_of(graph::TensorId id);
  // `view`, which shows `id`, copied to an image of its own.
  conv::View stored(const conv::View& view, graph::TensorId id);
  // Like view_of(), but it repeats no columns.
  conv::View unrepeated_view_of(graph::TensorId id, Order order);

  // Storage for a tensor that a stage is about to write.
  conv::View new_view(graph::TensorId id, Order order);
  int new_whole_row(graph::TensorId id, Buffer::Kind kind = Buffer::Kind::temporary);
  int new_scratch_row(std::size_t bytes) { return program_.buffers.add({.row_bytes = bytes}); }

  Stage& add(Operation operation, std::string_view name, std::string_view operators);
  // Adds the stage that writes `id` as an image, which later nodes may fuse into.
  Stage& add_writer(Operation operation, const graph::Node* node, graph::TensorId id, Order order);

  // `id` is a view of other tensors' storage.
  void set_view(graph::TensorId id, conv::View view, Order order);
  // `id` is the same memory as `original`: the same view under `order`, or with Order::flat the same whole tensor.
  void set_alias(graph::TensorId id, graph::TensorId original, Order order);

  // The stage that wrote `id` in that order, if more may still be added to its epilogue.
  Stage* open_writer(graph::TensorId id, Order order) const;
  void close_writer(graph::TensorId id) { forms_[id].writer = nullptr; }
  // Records that `stage`, an open writer, now writes `id`. It moves to the end, after whatever it has come to read.
  void continue_writer(Stage& stage, graph::TensorId id, Order order);

  // Whether a stage may hold a table of this size, such as its bias. If not, its node is to run whole: the tables come
  // before any plan, while a whole node's operands and scratch are planned.
  bool may_hold_table(std::size_t bytes);

  // Where a tensor's real shape is kept, or -1 if it is known.
  int shape_slot_of(graph::TensorId id);

  // Nodes that are not needed, or were fused into an earlier one.
  void skip(const graph::Node& node) { skipped_[&node - graph_.nodes.data()] = true; }
  bool is_skipped(const graph::Node& node) const { return skipped_[&node - graph_.nodes.data()]; }

  // Hands the stages to the program.
  void finish();

 private:
  struct Forms {
    conv::View image;  // Without segments if there is none.
    Order order = Order::nchw;
    int whole_row = -1;
    int shape_slot = -1;
    Stage* writer = nullptr;
    Order writer_order = Order::nchw;
  };

  conv::View new_image(const conv::View& extents, graph::TensorId id);
  void set_written(Stage& stage, graph::TensorId id, Order order);

  const graph::Graph& graph_;
  const graph::Uses uses_;
  Program& program_;
  std::list<Stage> stages_;  // A list, because writers are pointed at and moved.
  std::vector<Forms> forms_;
  std::vector<bool> skipped_;
  std::size_t large_table_bytes_ = 0;
};

// Whether a 4-D input is taken to be NHWC.
bool has_channels_last(const graph::Shape& shape);

// A view with a shape's extents and no segments. Shapes of a lower rank get leading axes of 1, as in broadcasting.
conv::View extents_of(const graph::Shape& shape, Order order);

// A constant float tensor's values, or nothing if it is not one or has more than `most` of them.
std::optional<std::vector<float>> constant_floats(const graph::Graph& graph, graph::TensorId id, std::int64_t most);

// `bias`, which is empty or has a value for each output, as Conv::bias has it.
std::vector<float> padded_bias(std::vector<float> bias, int outputs);

// Each lowers the node and returns true, or does nothing and returns false.
bool lower_window(Builder& builder, const graph::Node& node);
bool lower_elementwise(Builder& builder, const graph::Node& node);
bool lower_rearrangement(Builder& builder, const graph::Node& node);

// Adds a stage for each level. They write `head.decoded` if `as_tensor`, and give boxes otherwise.
void lower_head(Builder& builder, const inspect::DenseHead& head, bool as_tensor);
// The tensors that those stages read.
std::vector<graph::TensorId> head_inputs(const Builder& builder, const inspect::DenseHead& head);

}  // namespace thimble::program
