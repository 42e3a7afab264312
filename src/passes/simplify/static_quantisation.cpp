#include <algorithm>
#include <cmath>
#include <map>

#include "graph/edit.h"
#include "graph/ranks.h"
#include "ops/set_up.h"
#include "passes/simplify/editor.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::Node;
using graph::TensorId;

// The values (q - zero_point) * scale, for whole q from min to max.
struct Grid {
  float scale = 1;
  std::int64_t zero_point = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;

  bool operator==(const Grid&) const = default;
};

// The inputs whose elements a node passes on unchanged. Empty if it makes values of its own, padding aside.
// MaxPool counts because scales are positive, so integers and floats are in the same order.
std::span<const TensorId> moved_inputs(const Node& node) {
  if (node.op == "Concat") return node.inputs;
  const bool is_nearest = node.op == "Resize" && node.text("mode", "nearest") == "nearest" &&
                          node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  const bool moves = is_nearest || (node.op == "MaxPool" && node.outputs.size() == 1) ||
                     graph::is_one_of(node.op,
                                      "DepthToSpace Expand Flatten Gather GlobalMaxPool Identity Pad Reshape Slice "
                                      "SpaceToDepth Split Squeeze Tile Transpose Unsqueeze");
  return std::span(node.inputs).first(moves && !node.inputs.empty() ? 1 : 0);
}

bool pads_with_constant(const Node& node) { return node.op == "Pad" && node.text("mode", "constant") == "constant"; }

// An absent operand counts as zero.
std::optional<std::int64_t> single_integer(const Editor& editor, TensorId id) {
  if (id == kNone) return 0;
  const graph::Tensor* tensor = editor.constant(id);
  if (tensor == nullptr || tensor->shape.element_count() != 1 || !ops::is_cheap_to_read(tensor->constant))
    return std::nullopt;
  if (tensor->type == DataType::uint8) return tensor->constant->to_vector<std::uint8_t>().front();
  if (tensor->type == DataType::int8) return tensor->constant->to_vector<std::int8_t>().front();
  if (tensor->type == DataType::uint16) return tensor->constant->to_vector<std::uint16_t>().front();
  if (tensor->type == DataType::int16) return tensor->constant->to_vector<std::int16_t>().front();
  return std::nullopt;
}

// The grid of a QuantizeLinear or DequantizeLinear that has one constant scale and zero point.
std::optional<Grid> grid_of(const Editor& editor, const Node& node) {
  const std::optional<float> scale = editor.single_float(node.input(1));
  const std::optional<std::int64_t> zero_point = single_integer(editor, node.input(2));
  if (!scale || !std::isnormal(*scale) || *scale < 0 || !zero_point) return std::nullopt;
  const auto stated_type = static_cast<DataType>(node.integer("output_dtype", 0));
  switch (node.input(2) != kNone ? editor.constant(node.input(2))->type : stated_type) {
    case DataType::int8:
      return Grid{*scale, *zero_point, INT8_MIN, INT8_MAX};
    case DataType::uint16:
      return Grid{*scale, *zero_point, 0, UINT16_MAX};
    case DataType::int16:
      return Grid{*scale, *zero_point, INT16_MIN, INT16_MAX};
    default:
      return Grid{*scale, *zero_point, 0, UINT8_MAX};
  }
}

// Gives integer tensors a twin that holds their dequantised values, and has DequantizeLinear use the twin.
// Integers that nothing else needs then fall away.
class StaticLowering {
 public:
  void rewrite(Editor& editor, Node& node) {
    if (node.op == "QuantizeLinear") {
      add_fake_quantize(editor, node);
    } else if (node.op == "DequantizeLinear") {
      use_twin(editor, node);
    } else {
      move_twins(editor, node);
    }
  }

 private:
  struct Twin {
    TensorId floats = kNone;
    Grid grid;
  };

  const Twin* find(TensorId integers) const {
    const auto found = twins_.find(integers);
    return found != twins_.end() ? &found->second : nullptr;
  }

  TensorId add_twin(Editor& editor, TensorId integers, const Grid& grid) {
    if (integers == kNone) return kNone;
    return (twins_[integers] = {editor.add_like(integers), grid}).floats;
  }

  void add_fake_quantize(Editor& editor, const Node& node) {
    const std::optional<Grid> grid = grid_of(editor, node);
    if (!grid) return;
    editor.insert({"FakeQuantize",
                   node.name,
                   {node.input(0)},
                   {add_twin(editor, node.outputs[0], *grid)},
                   {{"scale", grid->scale}, {"zero_point", grid->zero_point}, {"min", grid->min}, {"max", grid->max}}});
  }

  void use_twin(const Editor& editor, Node& node) const {
    const Twin* twin = find(node.input(0));
    const std::optional<Grid> grid = twin != nullptr ? grid_of(editor, node) : std::nullopt;
    if (grid && grid->scale == twin->grid.scale && grid->zero_point == twin->grid.zero_point) {
      become(node, "Identity", {twin->floats});
    }
  }

  void move_twins(Editor& editor, const Node& node) {
    const std::span<const TensorId> moved = moved_inputs(node);
    if (moved.empty() || find(moved[0]) == nullptr) return;
    const Grid grid = find(moved[0])->grid;
    Node copy = node;
    for (std::size_t index = 0; index < moved.size(); ++index) {
      const Twin* twin = find(moved[index]);
      if (twin == nullptr || twin->grid != grid) return;
      copy.inputs[index] = twin->floats;
    }
    if (node.op == "Pad") {
      const std::optional<std::int64_t> fill = single_integer(editor, node.input(2));
      if (!fill) return;
      copy.inputs.resize(std::max<std::size_t>(copy.inputs.size(), 3), kNone);
      copy.inputs[2] = editor.add(graph::scalar_tensor(static_cast<float>(*fill - grid.zero_point) * grid.scale));
    }
    for (TensorId& output : copy.outputs) output = add_twin(editor, output, grid);
    editor.insert(std::move(copy));
  }

  std::map<TensorId, Twin> twins_;
};

class GridTracker {
 public:
  void rewrite(const Editor& editor, Node& node) {
    std::optional<Grid> grid;
    if (node.op == "FakeQuantize") {
      grid = {node.real("scale", 1), node.integer("zero_point", 0), node.integer("min", 0), node.integer("max", 0)};
      if (grid == find(node.input(0))) become(node, "Identity", {node.input(0)});
    } else {
      grid = inherited_grid(editor, node);
    }
    if (!grid) return;
    for (const TensorId output : node.outputs) grids_[output] = *grid;
  }

 private:
  std::optional<Grid> find(TensorId id) const {
    const auto found = grids_.find(id);
    return found != grids_.end() ? std::optional(found->second) : std::nullopt;
  }

  // Zero is on every grid, so Relu and padding with zeros stay on it.
  std::optional<Grid> inherited_grid(const Editor& editor, const Node& node) const {
    const std::optional<Grid> grid = find(node.input(0));
    if (!grid || node.op == "Relu") return grid;
    if (pads_with_constant(node) && node.input(2) != kNone && editor.single_float(node.input(2)) != 0.0F) return {};
    const std::span<const TensorId> moved = moved_inputs(node);
    const bool all_agree = std::ranges::all_of(moved, [&](TensorId id) { return find(id) == grid; });
    return !moved.empty() && all_agree ? grid : std::nullopt;
  }

  std::map<TensorId, Grid> grids_;
};

}  // namespace

void lower_static_quantisation(graph::Graph& graph) {
  StaticLowering lowering;
  Editor::run(graph, [&](Editor& editor, Node& node) { lowering.rewrite(editor, node); });
}

void drop_idle_fake_quantisation(graph::Graph& graph) {
  GridTracker tracker;
  Editor::run(graph, [&](Editor& editor, Node& node) { tracker.rewrite(editor, node); });
}

}  // namespace thimble::passes
