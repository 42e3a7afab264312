#include "program/weights.h"

#include <algorithm>
#include <climits>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "kernels/kernel_set.h"
#include "program/narrow_weights.h"

namespace thimble::program {
namespace {

constexpr std::size_t kChunkBytes = 64 * 1024;

// Beyond these products of input and output channels, reading the larger weights takes what the arithmetic saves.
constexpr std::int64_t kMostPairsForWinograd4 = 256 * 256;
constexpr std::int64_t kLeastPairsForWinograd2 = 128 * 128;
// With fewer channels, the transforms take what the arithmetic saves.
constexpr int kLeastWinogradChannels = 8;
// The same two limits with a stride of 2, where less is saved.
constexpr std::int64_t kMostPairsForStrided = 64 * 128;
constexpr int kLeastStridedChannels = 32;

bool all_are(std::int64_t wanted, std::span<const std::int64_t> values) {
  return std::ranges::all_of(values, [&](std::int64_t value) { return value == wanted; });
}

// The constant is read in lines: a filter each, or if it is transposed, an input each.
struct Lines {
  std::size_t count = 0;
  std::size_t bytes_each = 0;
  std::size_t per_chunk = 0;
};

Lines lines_of(const graph::Constant& constant, const WeightSpec& spec) {
  const std::size_t count = spec.transposed ? spec.filters.inputs : spec.filters.outputs;
  const std::size_t bytes_each = constant.size_bytes() / count;
  return {count, bytes_each,
          constant.reads_in_parts() ? std::clamp<std::size_t>(kChunkBytes / bytes_each, 1, count) : count};
}

}  // namespace

std::optional<WeightSpec> packed_weights_of(const graph::Graph& graph, const graph::Node& node) {
  const bool is_conv = node.op == "Conv";
  if ((!is_conv && node.op != "MatMul" && node.op != "Gemm") || node.input(1) == graph::kNone) return std::nullopt;
  const graph::Tensor& weights = graph.tensor(node.input(1));
  const graph::Shape& shape = weights.shape;
  if (!weights.constant || weights.type != DataType::float32 || shape.rank() != (is_conv ? 4 : 2)) return std::nullopt;
  if (shape.element_count() == 0 || shape.element_count() > INT_MAX / 4) return std::nullopt;
  const auto extent = [&](int axis) { return static_cast<int>(shape[axis]); };

  WeightSpec spec{.tensor = node.input(1), .layout = conv::Layout::panels};
  if (is_conv) {
    const std::int64_t groups = node.integer("group", 1);
    if (groups < 1 || shape[0] % groups != 0) return std::nullopt;
    spec.filters = {extent(0), extent(1), extent(2), extent(3), static_cast<int>(groups)};
    // With a small channel multiplier, too, most of each group's panel would be padding.
    if (groups > 1 && spec.filters.inputs == 1 && spec.filters.group_outputs() < kernels::kPanel)
      spec.layout = conv::Layout::depthwise;
    return spec;
  }
  if (node.integer("transA", 0) != 0 || node.real("alpha", 1) != 1) return std::nullopt;
  spec.transposed = node.integer("transB", 0) == 0;
  spec.filters = {.outputs = extent(spec.transposed ? 1 : 0), .inputs = extent(spec.transposed ? 0 : 1)};
  return spec;
}

std::vector<WeightSpec> winograd_weights_of(const graph::Graph& graph, const graph::Node& node) {
  const std::optional<WeightSpec> spec = packed_weights_of(graph, node);
  const std::span<const std::int64_t> strides = node.integers("strides");
  if (!spec || !all_are(1, node.integers("dilations"))) return {};
  return winograd_weights_of(*spec, all_are(1, strides) ? 1 : all_are(2, strides) ? 2 : 0);
}

std::vector<WeightSpec> winograd_weights_of(const WeightSpec& lossless, int stride) {
  const conv::Filters& filters = lossless.filters;
  const std::int64_t pairs = std::int64_t{filters.inputs} * filters.outputs;
  const int channels = std::min(filters.inputs, filters.outputs);
  std::vector<WeightSpec> copies;
  const auto offer = [&](conv::Layout layout, bool pays) {
    if (pays && conv::has_winograd_layout(filters, layout)) copies.push_back({lossless.tensor, layout, filters});
  };
  if (stride == 1 && channels >= kLeastWinogradChannels) {
    offer(conv::Layout::winograd2, pairs >= kLeastPairsForWinograd2);
    offer(conv::Layout::winograd4, pairs <= kMostPairsForWinograd4);
  } else if (stride == 2) {
    offer(conv::Layout::winograd4_folded, true);
    offer(conv::Layout::winograd2_strided, channels >= kLeastStridedChannels && pairs <= kMostPairsForStrided);
  }
  return copies;
}

std::size_t block_bytes(const graph::Graph& graph, const WeightSpec& spec) {
  if (spec.layout == conv::Layout::plain) return graph.tensor(spec.tensor).constant->size_bytes();
  return conv::packed_bytes(spec.filters, spec.layout, spec.encoding);
}

std::size_t packing_bytes(const graph::Graph& graph, const WeightSpec& spec) {
  const graph::Constant& constant = *graph.tensor(spec.tensor).constant;
  if (spec.layout == conv::Layout::plain) return constant.read_scratch_bytes();
  if (spec.encoding != conv::Encoding::float32) return narrow_packing_bytes(graph, spec);
  const Lines lines = lines_of(constant, spec);
  return round_to_pages(lines.per_chunk * lines.bytes_each) + constant.read_scratch_bytes();
}

void pack_block(const graph::Graph& graph, const WeightSpec& spec, std::byte* block) {
  const graph::Constant& constant = *graph.tensor(spec.tensor).constant;
  if (spec.layout == conv::Layout::plain) return constant.read(0, {block, constant.size_bytes()});

  THIMBLE_CHECK(graph.tensor(spec.tensor).type == DataType::float32);
  if (spec.encoding != conv::Encoding::float32) return pack_narrow_block(graph, spec, block);
  const Lines lines = lines_of(constant, spec);
  const Pages chunk(lines.per_chunk * lines.bytes_each);
  auto* packed = reinterpret_cast<float*>(block);
  for (std::size_t first = 0; first < lines.count; first += lines.per_chunk) {
    const std::size_t count = std::min(lines.per_chunk, lines.count - first);
    constant.read(first * lines.bytes_each, chunk.bytes().first(count * lines.bytes_each));
    for (std::size_t i = 0; i < count; ++i) {
      const float* values = chunk.as<float>() + i * lines.bytes_each / sizeof(float);
      const auto line = static_cast<int>(first + i);
      if (!spec.transposed) {
        conv::pack_filter(spec.filters, spec.layout, line, values, packed);
        continue;
      }
      for (int output = 0; output < spec.filters.outputs; ++output) {
        packed[conv::packed_index(spec.filters, spec.layout, output, line, 0)] = values[output];
      }
    }
  }
}

}  // namespace thimble::program
