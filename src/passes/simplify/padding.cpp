#include "base/arithmetic.h"
#include "graph/edit.h"
#include "passes/simplify/editor.h"
#include "passes/simplify/passes.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::Node;

constexpr int kSpatialStart = 2;  // After the batch and the channels.

// The amounts of a Pad that only adds zeros on spatial axes, in the order of Conv's `pads`.
std::optional<std::vector<std::int64_t>> spatial_zero_padding(const Editor& editor, const Node& pad, int rank) {
  if (pad.text("mode", "constant") != "constant") return std::nullopt;
  if (pad.input(2) != kNone && editor.single_float(pad.input(2)) != 0.0F) return std::nullopt;
  const auto amounts = editor.integers(pad.input(1));
  const auto axes = editor.integers(pad.input(3));
  if (!amounts || (pad.input(3) != kNone && !axes)) return std::nullopt;
  const std::size_t count = axes ? axes->size() : rank;
  if (amounts->size() != 2 * count) return std::nullopt;

  const std::size_t spatial_rank = rank - kSpatialStart;
  std::vector<std::int64_t> pads(2 * spatial_rank);
  for (std::size_t index = 0; index < count; ++index) {
    const std::int64_t before = (*amounts)[index];
    const std::int64_t after = (*amounts)[count + index];
    if (before == 0 && after == 0) continue;
    std::int64_t axis = axes ? (*axes)[index] : static_cast<std::int64_t>(index);
    if (axis < 0) axis += rank;
    if (axis < kSpatialStart || axis >= rank || before < 0 || after < 0) return std::nullopt;
    pads[axis - kSpatialStart] = before;
    pads[spatial_rank + axis - kSpatialStart] = after;
  }
  return pads;
}

// False if there is nothing more to merge.
bool merge_one(const Editor& editor, Node& conv) {
  const Node* pad = editor.producer(conv.input(0), "Pad");
  const int rank = editor.rank(conv.input(1));
  if (pad == nullptr || rank <= kSpatialStart || conv.text("auto_pad", "NOTSET").starts_with("SAME")) return false;
  std::optional<std::vector<std::int64_t>> pads = spatial_zero_padding(editor, *pad, rank);
  const std::span<const std::int64_t> own =
      conv.text("auto_pad", "NOTSET") == "VALID" ? std::span<const std::int64_t>() : conv.integers("pads");
  if (!pads || (!own.empty() && own.size() != pads->size())) return false;
  for (std::size_t index = 0; index < own.size(); ++index) (*pads)[index] = checked_add((*pads)[index], own[index]);
  graph::erase_attribute(conv, "auto_pad");
  conv.set("pads", std::move(*pads));
  conv.inputs[0] = pad->input(0);
  return true;
}

}  // namespace

void merge_padding(graph::Graph& graph) {
  Editor::run(graph, [](Editor& editor, Node& node) {
    for (bool merged = node.op == "Conv"; merged;) merged = merge_one(editor, node);
  });
}

}  // namespace thimble::passes
