#include "program/narrow_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/float16.h"
#include "base/pages.h"
#include "conv/element.h"
#include "conv/narrow_weights.h"

namespace thimble::program {
namespace {

using conv::Encoding;

constexpr std::size_t kChunkBytes = 64 * 1024;
// A box's distances are a 1 x 1 convolution of a softmax, with one output, and must keep their precision.
constexpr int kLeastHalfOutputs = 2;
// Unsigned weights are stored less this, as is their zero point.
constexpr int kMiddleLevel = 128;

// Less kMiddleLevel, if the weights are unsigned.
std::vector<int> zero_points_of(const graph::StoredForm& form) {
  std::vector<int> zero_points;
  for (const std::uint8_t bits :
       form.zero_points ? form.zero_points->to_vector<std::uint8_t>() : std::vector<std::uint8_t>(1)) {
    zero_points.push_back(form.type == DataType::uint8 ? bits - kMiddleLevel : static_cast<std::int8_t>(bits));
  }
  return zero_points;
}

// Whether each filter has one scale and one zero point.
bool is_by_filter(const graph::StoredForm& form, const WeightSpec& spec) {
  const std::size_t scales = form.scales ? form.scales->size_bytes() / sizeof(float) : 0;
  const std::size_t run = spec.transposed ? 1 : spec.filters.floats_each();
  return scales == 1 || (std::cmp_equal(scales, spec.filters.outputs) && std::cmp_equal(form.run, run));
}

graph::StoredForm form_of(const graph::Graph& graph, const WeightSpec& spec) {
  std::optional<graph::StoredForm> form = graph.tensor(spec.tensor).constant->stored_form();
  THIMBLE_CHECK(form && is_by_filter(*form, spec));
  return std::move(*form);
}

// What a block is packed from, and how many lines of it at a time. A line is a filter, or if transposed, an input.
struct Source {
  graph::ConstantPtr constant;
  bool is_unsigned = false;
  std::size_t lines = 0;
  std::size_t line_bytes = 0;
  std::size_t chunk_lines = 0;

  Source(const graph::Graph& graph, const WeightSpec& spec) : constant(graph.tensor(spec.tensor).constant) {
    if (conv::is_8_bit(spec.encoding)) {
      graph::StoredForm form = form_of(graph, spec);
      constant = std::move(form.values);
      is_unsigned = form.type == DataType::uint8;
    }
    lines = spec.transposed ? spec.filters.inputs : spec.filters.outputs;
    line_bytes = constant->size_bytes() / lines;
    chunk_lines = constant->reads_in_parts() ? std::clamp<std::size_t>(kChunkBytes / line_bytes, 1, lines) : lines;
  }
};

// In place: the halves end up in the first half of `floats`.
void round_to_halves(std::span<std::byte> floats, Encoding encoding, const std::string& name) {
  for (std::size_t i = 0; i < floats.size() / sizeof(float); ++i) {
    float value = 0;
    std::memcpy(&value, &floats[i * sizeof value], sizeof value);
    const std::uint16_t bits = encoding == Encoding::float16 ? float_to_float16(value) : float_to_bfloat16(value);
    constexpr float kFloat16Overflow = 65520;
    if (encoding == Encoding::float16 && std::isfinite(value) && std::abs(value) >= kFloat16Overflow) {
      fail("\"{}\" has a weight of {}, which is too large for half precision; use full precision", name, value);
    }
    std::memcpy(&floats[i * sizeof bits], &bits, sizeof bits);
  }
}

void write_numbers(const graph::Graph& graph, const WeightSpec& spec, const conv::NarrowPanels& panels,
                   std::byte* block) {
  const std::vector<float> scales = weight_scales(graph, spec);
  const std::vector<int> zero_points = zero_points_of(form_of(graph, spec));
  for (int output = 0; output < spec.filters.outputs; ++output) {
    kernels::PanelNumbers& numbers = panels.numbers_of(output, block);
    numbers.scales[panels.lane_of(output)] = scales[output];
    numbers.zero_points[panels.lane_of(output)] = zero_points[output % zero_points.size()];
  }
  panels.complete(block);
}

}  // namespace

Encoding narrowest_encoding(const graph::Graph& graph, const WeightSpec& spec, std::optional<Encoding> half) {
  if (spec.layout != conv::Layout::panels) return Encoding::float32;
  const std::optional<graph::StoredForm> form = graph.tensor(spec.tensor).constant->stored_form();
  if (form && (form->type == DataType::int8 || form->type == DataType::uint8) && is_by_filter(*form, spec)) {
    const bool is_symmetric = std::ranges::all_of(zero_points_of(*form), [](int zero) { return zero == 0; });
    return is_symmetric ? Encoding::int8 : Encoding::offset_int8;
  }
  if (spec.filters.outputs < kLeastHalfOutputs) return Encoding::float32;
  const bool is_float16 = form && form->type == DataType::float16;
  const bool is_bfloat16 = form && form->type == conv::kBfloat16;
  // Weights that are bfloat16 already gain nothing by float16, unless the arithmetic is in it.
  if (half && !(is_bfloat16 && conv::kHalfEncoding == Encoding::bfloat16)) return *half;
  return is_float16 ? Encoding::float16 : is_bfloat16 ? Encoding::bfloat16 : Encoding::float32;
}

std::vector<float> weight_scales(const graph::Graph& graph, const WeightSpec& spec) {
  std::vector<float> scales = form_of(graph, spec).scales->to_vector<float>();
  scales.resize(spec.filters.outputs, float{scales[0]});
  return scales;
}

std::size_t narrow_packing_bytes(const graph::Graph& graph, const WeightSpec& spec) {
  const Source source(graph, spec);
  const std::size_t numbers_bytes = (2 * sizeof(float) + sizeof(int)) * spec.filters.outputs;
  return round_to_pages(source.chunk_lines * source.line_bytes) + source.constant->read_scratch_bytes() + numbers_bytes;
}

void pack_narrow_block(const graph::Graph& graph, const WeightSpec& spec, std::byte* block) {
  const conv::NarrowPanels panels(spec.filters, spec.encoding);
  const Source source(graph, spec);
  const bool is_8_bit = conv::is_8_bit(spec.encoding);
  const std::size_t weight_bytes = conv::weight_bytes(spec.encoding);
  const Pages buffer(source.chunk_lines * source.line_bytes);
  for (std::size_t first = 0; first < source.lines; first += source.chunk_lines) {
    const std::size_t count = std::min(source.chunk_lines, source.lines - first);
    const std::span chunk = buffer.bytes().first(count * source.line_bytes);
    source.constant->read(first * source.line_bytes, chunk);
    if (!is_8_bit) round_to_halves(chunk, spec.encoding, graph.tensor(spec.tensor).name);
    if (source.is_unsigned) std::ranges::for_each(chunk, [](std::byte& level) { level ^= std::byte{kMiddleLevel}; });

    const std::byte* weights = chunk.data();
    for (auto line = static_cast<int>(first); std::cmp_less(line, first + count); ++line) {
      if (!spec.transposed) {
        panels.write_filter(line, weights, block);
        weights += spec.filters.floats_each() * weight_bytes;
        continue;
      }
      for (int output = 0; output < spec.filters.outputs; ++output, weights += weight_bytes) {
        std::copy_n(weights, weight_bytes,
                    block + panels.panel_of(output) + panels.weight_at(panels.lane_of(output), line, 0));
      }
    }
  }
  if (is_8_bit) write_numbers(graph, spec, panels, block);
}

}  // namespace thimble::program
