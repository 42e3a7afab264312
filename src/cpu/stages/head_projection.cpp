#include "cpu/stages/head_projection.h"

#include <algorithm>

#include "conv/tiler.h"
#include "cpu/stages/head_decoder.h"
#include "cpu/stages/narrow_end.h"

namespace thimble::cpu {
namespace {

using kernels::kPanel;

conv::Filters with_outputs(conv::Filters filters, std::size_t picked) {
  if (picked > 0) filters.outputs = static_cast<int>(picked);
  return filters;
}

}  // namespace

HeadProjection::HeadProjection(const program::HeadBranch& branch, std::vector<int> picked,
                               const kernels::KernelSet& kernels)
    : branch_(branch),
      kernels_(kernels),
      picked_(std::move(picked)),
      filters_(with_outputs(branch.weights.filters, picked_.size())),
      multiplier_(filters_, branch.weights.encoding, branch.input.segments[0].element, kernels),
      scaling_{!branch.scales.empty(), branch.scales.empty() ? nullptr : branch.scales.data(), branch.bias.data()} {
  THIMBLE_CHECK(branch.input.is_in_words() && branch.weights.layout == conv::Layout::panels &&
                picked_.size() <= kPanel);
  THIMBLE_CHECK(filters_.floats_each() == static_cast<std::size_t>(branch.input.channels));
  THIMBLE_CHECK(std::ssize(branch.bias) == branch.weights.filters.outputs + kPanel);
  for (const conv::Segment& segment : branch.input.segments)
    run_lengths_.push_back(conv::words_of(segment, segment.channels));
  if (picked_.empty()) return;

  picked_numbers_.resize(2 * std::size_t{kPanel});
  for (std::size_t lane = 0; lane < picked_.size(); ++lane) {
    picked_numbers_[lane] = branch.bias[picked_[lane]];
    picked_numbers_[kPanel + lane] = scaling_.takes_integers ? branch.scales[picked_[lane]] : 1;
  }
  scaling_.bias = picked_numbers_.data();
  scaling_.scales = picked_numbers_.data() + kPanel;
}

// Float weights need no room, so they are taken all at once.
int HeadProjection::slice_channels() const {
  if (!multiplier_.leaves_sums() && !multiplier_.widens()) return channels();
  return std::max(multiplier_.tile_panels(), 2) * kPanel;
}

std::size_t HeadProjection::input_pointers() const {
  return run_lengths_.size() * round_up(kMostHeadCells, multiplier_.tile_pixels());
}

std::size_t HeadProjection::workspace_floats() const {
  if (!multiplier_.leaves_sums()) return multiplier_.widened_floats(std::min(slice_channels(), channels()));
  return static_cast<std::size_t>(round_up(kMostHeadCells, multiplier_.tile_pixels())) *
         multiplier_.sums_stride(slice_channels());
}

void HeadProjection::pick_weights(const std::byte* all, std::byte* picked) const {
  conv::pick_filters(branch_.weights.filters, branch_.weights.encoding, all, picked_, picked);
}

void HeadProjection::project(conv::RowTable table, std::span<const conv::Cursor> cells, const std::byte* weights,
                             float* logits, Workspace& workspace) const {
  const auto count = static_cast<int>(cells.size());
  const int tile_pixels = multiplier_.tile_pixels();
  kernels::Tile tiles[kMostHeadCells];
  float* outputs[kMostHeadCells];
  for (int cell = 0; cell < count; ++cell) outputs[cell] = logits + cell * channels();
  std::size_t tile_count = 0;
  const float** inputs = workspace.inputs;
  for (int first = 0; first < count; first += tile_pixels) {
    const int pixels = std::min(tile_pixels, count - first);
    tiles[tile_count++] = {inputs, run_lengths_.data(), static_cast<int>(run_lengths_.size()), pixels, outputs + first};
    for (const conv::Segment& segment : branch_.input.segments) {
      for (int i = 0; i < tile_pixels; ++i)
        *inputs++ = conv::words_at(segment, table, cells[first + std::min(i, pixels - 1)]);
    }
  }

  for (int begin = 0; begin < channels(); begin += slice_channels()) {
    const conv::Channels slice{0, begin, std::min(begin + slice_channels(), channels())};
    if (multiplier_.leaves_sums()) {
      const kernels::Target sums{workspace.floats, multiplier_.sums_stride(slice_channels())};
      multiplier_.sum({tiles, tile_count}, count, weights, slice, begin == 0, sums);
      kernels_.narrow->scale_sums(from_channel(scaling_, begin), {count, slice.count()}, {sums.data, sums.stride},
                                  {logits + begin, channels()});
      workspace.widened_source = nullptr;
    } else {
      conv::Multiplier::Widened widened{workspace.floats, workspace.widened_source};
      multiplier_.convolve({tiles, tile_count}, weights, slice, scaling_.bias + begin, nullptr, begin, widened);
      workspace.widened_source = widened.source;
    }
  }
  if (branch_.quantize)
    kernels_.unary(*branch_.quantize, {count, channels()}, {logits, channels()}, {logits, channels()});
}

}  // namespace thimble::cpu
