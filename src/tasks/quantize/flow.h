// How values flow into the layers: where they are rounded, and what must be scaled alike on the way.
//
// A QDQ file has one grid for a whole tensor. To give each channel a step of its own, a tensor is stored multiplied by
// a factor for each channel, which the layers that read it undo in their weights. Factors pass unchanged through two
// kinds of node, which therefore tie channels together. All channels so tied are one *lane*, with one factor.
//
//   movers    Concat, Split, Slice, MaxPool and nearest Resize. Their results are on the grid of their inputs, so a
//             tensor is rounded before the first of them, where it is made. They tie tensors into one *family*, with
//             one grid.
//   carriers  Add, and a Relu or LeakyRelu straight after an Add or a convolution. Their results are new values.
//
// For example, in   a = SiLU(Conv(x));  b = SiLU(Conv(a));  s = Add(b, a);  c = Concat(s, y);  z = Conv(c)
// a, s and y are rounded where they are made. Channel k of a, b, s and c is one lane. s, y and c are one family, and a
// is another. b is never rounded, because the Add is the last step of its convolution.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"
#include "graph/uses.h"
#include "tasks/quantize/layers.h"

namespace thimble::tasks::quantizer {

class Flow {
 public:
  enum class Role { none, mover, carrier };

  // It borrows all three. `shapes` is `graph` specialised.
  Flow(const graph::Graph& graph, const graph::Graph& shapes, std::span<const Layer> layers);

  const graph::Uses& uses() const { return uses_; }
  Role role(const graph::Node& node) const { return roles_[index_of(node)]; }
  // The inputs that a mover or a carrier takes with their factors. They are the node's first.
  std::span<const graph::TensorId> passed_inputs(const graph::Node& node) const;
  // Null unless the node is one.
  const Layer* layer_of(const graph::Node& node) const { return layers_by_node_[index_of(node)]; }

  // For each tensor, whether it is on a grid if just these layers are integer. Fewer layers never round more.
  std::vector<bool> rounded_tensors(const std::vector<bool>& is_integer) const;
  // The tensors whose rounding changes them, if all layers are integer.
  std::span<const graph::TensorId> sources() const { return sources_; }
  // Whether no layer lies between the picture and this tensor.
  bool is_picture(graph::TensorId id) const { return is_picture_[id]; }

  // Lanes and families are numbered by one of their members, so some numbers are unused.
  int family(graph::TensorId id) const { return families_[id]; }
  std::size_t lane_count() const { return is_pinned_.size(); }
  // One for each channel. A tensor that only a Gemm or MatMul reads has a single one, and one off their path has none.
  std::span<const int> lanes(graph::TensorId id) const { return lanes_[id]; }
  // Its factor must be 1.
  bool is_pinned(int lane) const { return is_pinned_[lane]; }

 private:
  std::size_t index_of(const graph::Node& node) const { return &node - graph_.nodes.data(); }
  bool is_image(graph::TensorId id) const;
  Role possible_role(const graph::Node& node) const;
  const Layer* layer_ending_in(graph::TensorId id) const;
  void find_picture_tensors();
  void find_roles();
  void tie_lanes();
  void tie_families();

  const graph::Graph& graph_;
  const graph::Graph& shapes_;
  const std::span<const Layer> layers_;
  const graph::Uses uses_;
  std::vector<const Layer*> layers_by_node_;
  std::vector<Role> roles_;
  std::vector<bool> is_picture_;
  std::vector<std::vector<int>> lanes_;
  std::vector<bool> is_pinned_;
  std::vector<int> families_;
  std::vector<graph::TensorId> sources_;
};

}  // namespace thimble::tasks::quantizer
