#include "inspect/head/constant_reader.h"

#include <algorithm>

#include "inspect/head/elements.h"
#include "ops/evaluate.h"
#include "ops/recipe.h"
#include "ops/set_up.h"

namespace thimble::inspect {
namespace {

using graph::kNone;
using graph::TensorId;

// Up to this, computing a whole constant once is quicker than following a few dozen of its elements.
constexpr std::size_t kMostBytesToComputeWhole = 64 * kKiB;
constexpr std::size_t kWindowBytes = 128 * kKiB;
constexpr std::size_t kMostHeldBytes = 4 * kWindowBytes;
// A window can take as long as its whole constant. No real head comes near this many.
constexpr int kMostWindowsRead = 256;

bool goes_by_element(const graph::Graph& step) {
  const graph::Node& node = step.nodes[0];
  if (node.op != "DequantizeLinear" && node.op != "QuantizeLinear") return ops::is_elementwise(node);
  return step.tensor(node.input(1)).shape.element_count() == 1 && node.integer("block_size", 0) == 0;
}

}  // namespace

bool ConstantReader::read(const graph::ConstantPtr& constant, std::int64_t index, std::span<std::byte> out) {
  if (constant->reads_in_parts() && constant->read_scratch_bytes() <= ops::kMostSetUpBytes) {
    constant->read(index * out.size(), out);
    return true;
  }
  if (ops::reading_bytes(*constant) > kMostBytesToComputeWhole) {
    const std::optional<graph::Graph> step = ops::unfold(*constant);
    if (step && read_through(*step, index, out)) return true;
  }
  return read_from_window(constant, index * out.size(), out);
}

bool ConstantReader::read_through(const graph::Graph& step, std::int64_t index, std::span<std::byte> out) {
  const graph::Node& node = step.nodes[0];
  const TensorId result = step.outputs[0].tensor;
  Position position = position_of(index, step.tensor(result).shape);
  if (goes_by_element(step)) {
    std::vector<ops::Value> operands(node.inputs.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (node.inputs[i] == kNone) continue;
      const graph::Tensor& input = step.tensor(node.inputs[i]);
      operands[i] = ops::make_value(input.type, {});
      if (!read(input.constant, index_of(position, input.shape), operands[i].bytes)) return false;
    }
    std::ranges::copy(ops::evaluate(node, operands)[0].bytes, out.begin());
    return true;
  }
  if (node.op == "Tile") {
    const graph::Tensor& tile = step.tensor(node.input(0));
    for (int axis = 0; axis < position.rank(); ++axis) position[axis] %= tile.shape[axis];
    return read(tile.constant, index_of(position, tile.shape), out);
  }
  const std::optional<Element> source =
      is_rounding(node) ? std::nullopt : ElementFinder(step, *this).source({result, index});
  return source && read(step.tensor(source->tensor).constant, source->index, out);
}

bool ConstantReader::read_from_window(const graph::ConstantPtr& constant, std::size_t offset,
                                      std::span<std::byte> out) {
  const std::size_t start = offset - offset % kWindowBytes;
  auto window = std::ranges::find_if(
      windows_, [&](const Window& each) { return each.constant == constant && each.offset_bytes == start; });
  if (window == windows_.end()) {
    if (constant->read_scratch_bytes() > ops::kMostSetUpBytes || ++windows_read_ > kMostWindowsRead) return false;
    Pages bytes(std::min(kWindowBytes, constant->size_bytes() - start));
    held_bytes_ += round_to_pages(bytes.size());
    for (; held_bytes_ > kMostHeldBytes; windows_.erase(windows_.begin()))
      held_bytes_ -= round_to_pages(windows_.front().bytes.size());
    constant->read(start, bytes.bytes());
    window = windows_.insert(windows_.end(), {constant, start, std::move(bytes)});
  }
  std::ranges::copy(window->bytes.bytes().subspan(offset - start, out.size()), out.begin());
  return true;
}

}  // namespace thimble::inspect
