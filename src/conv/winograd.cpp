// Winograd's F(2x2, 3x3) and F(4x4, 3x3), and the two forms for a stride of 2 that conv/weights.h describes. It goes a
// few tiles at a time, so that the transformed data stays in cache.
// Tiles are anchored to the image, not to the band, which keeps results independent of the band height.
#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "conv/algorithm.h"
#include "conv/panels.h"
#include "conv/winograd_weights.h"

namespace thimble::conv {
namespace {

using kernels::kPanel;

constexpr int kMostSpan = 6;  // The side of an input tile.
// Larger weights do not stay in a core's own cache, so more tiles share each pass over them.
constexpr std::size_t kCachedWeightBytes = 640 * 1024;
constexpr int kTilesForCachedWeights = 6;
constexpr int kTilesForLargeWeights = 16;
// Weights that are made from narrow ones are made again for each task, and if they are large, for each block.
constexpr int kTilesForMadeWeights = 25;
constexpr int kTaskTilesForMadeWeights = 96;

// For the cost model. Starting and storing a product costs about as much as this many more inputs.
constexpr int kInputsPerProductStart = 4;
constexpr double kOperationsPerTransformedValue = 7;
constexpr double kPointingNsPerTile = 30;

struct Form {
  const char* name;
  kernels::Winograd kernels::KernelSet::* transforms;
  int side;  // Of a tile's output.
  int stride;
};

const Form& form_of(Layout layout) {
  using Set = kernels::KernelSet;
  static constexpr Form kForms[] = {{"winograd2", &Set::winograd2, 2, 1},
                                    {"winograd4", &Set::winograd4, 4, 1},
                                    {"winograd4", &Set::winograd4, 4, 2},
                                    {"winograd2", &Set::winograd2_strided, 2, 2}};
  return kForms[static_cast<int>(layout) - static_cast<int>(Layout::winograd2)];
}

class Winograd final : public Algorithm {
 public:
  Winograd(const Problem& problem, Layout layout, Encoding encoding, const kernels::KernelSet& kernels);

  const char* name() const override { return form_of(layout_).name; }
  Layout layout() const override { return layout_; }
  int row_multiple() const override { return side_; }
  std::size_t workspace_bytes() const override {
    Carver carver;
    carve(carver);
    return carver.bytes();
  }
  Cost cost() const override;
  void run(Rows rows, const Operands& operands, const Workers& workers) const override;

 private:
  struct Buffers {
    float* transformed;  // [tile][position][input]
    float* products;     // [tile][position][channel of one panel group]
    float* discard;      // Takes the pixels of a tile that lie outside the output.
    float* squares;      // For folding: [row][square][kPanel], under one row of tiles.
    WinogradWeights::Workspace weights;
  };

  Buffers carve(Carver& carver) const;
  Cursor top_left(Cursor tile) const { return {tile.image, tile.y * side_, tile.x * side_}; }
  void transform_inputs(Cursor first_tile, int count, RowTable table, float* transformed) const;
  void fold_inputs(Cursor first_tile, int count, RowTable table, const Buffers& buffers) const;
  void transform_outputs(Cursor first_tile, int count, int channel, int channels, const float* products,
                         const Operands& operands, float* discard) const;
  void run_block(Cursor first_tile, int count, int begin, int end, const Operands& operands,
                 const Buffers& buffers) const;

  const Problem& problem_;
  const kernels::KernelSet& kernels_;
  const Layout layout_;
  const kernels::Winograd& transforms_;
  const int side_;  // Of a tile's output.
  const Filters transformed_;
  const int positions_;
  const int position_floats_;  // Of the transformed input. Folded pixels are padded to whole vectors.
  const int read_height_;      // The input's rows that some output needs. Any below may not exist.
  const std::size_t weight_bytes_;
  const int block_tiles_;
  const int product_channels_;
  // The extra panel keeps the tiles' rows from falling into the same cache sets.
  const std::ptrdiff_t transformed_stride_;
  const std::ptrdiff_t product_stride_;
  const View tiles_;  // Only its extents are used: a pixel for each tile.
  const std::vector<float> zeros_;
  std::optional<WinogradWeights> made_;  // Unless the weights are stored in the layout.
};

Winograd::Winograd(const Problem& problem, Layout layout, Encoding encoding, const kernels::KernelSet& kernels)
    : problem_(problem),
      kernels_(kernels),
      layout_(layout),
      transforms_(kernels.*form_of(layout).transforms),
      side_(form_of(layout).side),
      transformed_(transformed(problem.filters, layout)),
      positions_(transformed_.taps()),
      position_floats_(layout == Layout::winograd4_folded ? kPanel : transformed_.inputs),
      read_height_(std::min(problem.input.height,
                            (problem.output.height - 1) * problem.y.stride - problem.y.pad + problem.filters.height)),
      weight_bytes_(packed_floats(problem.filters, layout) * sizeof(float)),
      block_tiles_(round_up(weight_bytes_ <= kCachedWeightBytes ? kTilesForCachedWeights
                            : encoding == Encoding::float32     ? kTilesForLargeWeights
                                                                : kTilesForMadeWeights,
                            kernels.tile_pixels)),
      product_channels_(std::min(kernels.tile_panels * kPanel, round_up(problem.filters.outputs, kPanel))),
      transformed_stride_(std::ptrdiff_t{positions_} * position_floats_ + kPanel),
      product_stride_(positions_ * product_channels_ + kPanel),
      tiles_{problem.output.batch, divide_up(problem.output.height, side_), divide_up(problem.output.width, side_)},
      zeros_(problem.filters.inputs) {
  const Filters& filters = problem.filters;
  THIMBLE_CHECK(has_winograd_layout(filters, layout) && problem.y.dilation == 1 && problem.x.dilation == 1);
  THIMBLE_CHECK(problem.y.stride == form_of(layout).stride && problem.x.stride == problem.y.stride);
  THIMBLE_CHECK(layout != Layout::winograd4_folded || problem.input.is_packed());
  THIMBLE_CHECK(problem.input.holds<float>() && problem.output.holds<float>() && problem.output.is_strided());
  THIMBLE_CHECK(problem.input.channels == filters.inputs && problem.output.channels == filters.outputs);
  if (encoding == Encoding::float32) return;
  THIMBLE_CHECK(layout == Layout::winograd4);
  made_.emplace(filters, encoding, weight_bytes_ <= kCachedWeightBytes, kernels);
}

Winograd::Buffers Winograd::carve(Carver& carver) const {
  return {carver.take<float>(block_tiles_ * transformed_stride_), carver.take<float>(block_tiles_ * product_stride_),
          carver.take<float>(product_channels_),
          carver.take<float>(layout_ == Layout::winograd4_folded ? kMostSpan * (side_ * block_tiles_ + 2) * kPanel : 0),
          made_ ? made_->carve(carver) : WinogradWeights::Workspace{}};
}

Cost Winograd::cost() const {
  const Filters& filters = transformed_;
  const auto weight_bytes = static_cast<double>(weight_bytes_);
  const double products =
      1.0 * positions_ * (filters.inputs + kInputsPerProductStart) * round_up(filters.outputs, kPanel);
  // The transforms work on whole vectors.
  const int channels = round_up(filters.inputs, kernels_.lanes) + round_up(filters.outputs, kernels_.lanes);
  double tile_ns = multiply_ns(kernels_, products) +
                   vector_ns(kernels_, 1.0 * positions_ * channels, kOperationsPerTransformedValue) +
                   kPointingNsPerTile;
  const double readying_ns = made_ ? made_->making_ns() : fetch_ns(weight_bytes);
  if (weight_bytes_ > kCachedWeightBytes) {
    tile_ns += readying_ns / block_tiles_;
  } else if (made_) {
    tile_ns += readying_ns / kTaskTilesForMadeWeights;
  }
  const double image_ns = tile_ns * tiles_.height * tiles_.width;
  return {image_ns / problem_.output.height, tile_ns * kernels_.tile_pixels * kWastedTilesPerBand + readying_ns};
}

void Winograd::transform_inputs(Cursor first_tile, int count, RowTable table, float* transformed) const {
  const View& input = problem_.input;
  const int span = transformed_.width;
  const int stride = problem_.x.stride;
  const int step = side_ * stride;  // From one tile's input to the next.
  for_each_row_piece(tiles_, first_tile, count, [&](Cursor tile, int length, int slot) {
    const Cursor corner = top_left(tile);
    float* to = transformed + slot * transformed_stride_;
    for (const Segment& segment : input.segments) {
      const float* rows[kMostSpan];
      std::ptrdiff_t advances[kMostSpan];
      for (int i = 0, y = corner.y * stride - problem_.y.pad; i < span; ++i, ++y) {
        rows[i] = y >= 0 && y < read_height_ ? segment.row<float>(table, corner.image, y) : nullptr;
        advances[i] = rows[i] != nullptr ? (step >> segment.shift_x) * segment.pixel_stride<float>() : 0;
      }
      for (int done = 0; done < length;) {
        const int left = corner.x * stride + done * step - problem_.x.pad;
        const float* pixels[kMostSpan * kMostSpan];
        for (int j = 0, x = left; j < span; ++j, ++x) {
          const bool inside = x >= 0 && x < input.width;
          const std::ptrdiff_t offset = (x >> segment.shift_x) * segment.pixel_stride<float>();
          for (int i = 0; i < span; ++i)
            pixels[i * span + j] = inside && rows[i] != nullptr ? rows[i] + offset : zeros_.data();
        }
        const bool repeats = left >= 0 && step >> segment.shift_x > 0;
        const int tiles = repeats ? std::clamp((input.width - (span - step) - left) / step, 1, length - done) : 1;
        transforms_.transform_input({pixels, advances, tiles, segment.channels},
                                    {to + done * transformed_stride_, transformed_stride_}, input.channels);
        done += tiles;
      }
      to += segment.channels;
    }
  });
}

// Gathers each square of 2 x 2 pixels into one, with the padding as zeros, and transforms those.
void Winograd::fold_inputs(Cursor first_tile, int count, RowTable table, const Buffers& buffers) const {
  constexpr int kPairFloats = 2 * 3;
  const View& input = problem_.input;
  for_each_row_piece(tiles_, first_tile, count, [&](Cursor tile, int length, int slot) {
    const Cursor corner = top_left(tile);
    const int squares = side_ * length + 2;
    const int left = 2 * corner.x - problem_.x.pad;
    for (int i = 0, y = 2 * corner.y - problem_.y.pad; i < 2 * kMostSpan; ++i, ++y) {
      const int width = y >= 0 && y < read_height_ ? input.width : 0;
      const float* row = width > 0 ? input.segments[0].row<float>(table, corner.image, y) : nullptr;
      float* to = buffers.squares + i / 2 * squares * kPanel + i % 2 * kPairFloats;
      // The squares that lie wholly inside the row.
      const int begin = std::min(divide_up(std::max(-left, 0), 2), squares);
      const int end = std::clamp((width - left) / 2, begin, squares);
      for (int j = begin; j < end && width > 0; ++j)
        std::memcpy(to + j * kPanel, row + 3 * (left + 2 * j), sizeof(float) * kPairFloats);
      for (const Rows edge : {Rows{0, width > 0 ? begin : end}, Rows{end, squares}}) {
        for (int j = edge.begin; j < edge.end; ++j) {
          for (int k = 0; k < kPairFloats; ++k) {
            const int x = left + 2 * j + k / 3;
            to[j * kPanel + k] = x >= 0 && x < width ? row[3 * x + k % 3] : 0;
          }
        }
      }
    }
    const float* pixels[kMostSpan * kMostSpan];
    std::ptrdiff_t advances[kMostSpan];
    for (int i = 0; i < kMostSpan; ++i) {
      advances[i] = side_ * kPanel;
      for (int j = 0; j < kMostSpan; ++j) pixels[i * kMostSpan + j] = buffers.squares + (i * squares + j) * kPanel;
    }
    // Lanes past the twelfth hold anything, and no product reads what becomes of them.
    transforms_.transform_input({pixels, advances, length, round_up(transformed_.inputs, kernels_.lanes)},
                                {buffers.transformed + slot * transformed_stride_, transformed_stride_},
                                position_floats_);
  });
}

void Winograd::transform_outputs(Cursor first_tile, int count, int channel, int channels, const float* products,
                                 const Operands& operands, float* discard) const {
  const View& output = problem_.output;
  const Segment& target = output.segments[0];
  for_each_row_piece(tiles_, first_tile, count, [&](Cursor tile, int length, int slot) {
    const Cursor corner = top_left(tile);
    const int height = std::min(side_, output.height - corner.y);
    for (int done = 0; done < length;) {
      const int left = corner.x + done * side_;
      float* pixels[kMostSpan * kMostSpan];
      std::ptrdiff_t advances[kMostSpan];
      for (int i = 0; i < side_; ++i) {
        const int width = i < height ? output.width : 0;
        float* row = i < height ? target.row<float>(operands.table, corner.image, corner.y + i) + channel : nullptr;
        advances[i] = i < height ? side_ * target.pixel_stride<float>() : 0;
        for (int j = 0, x = left; j < side_; ++j, ++x)
          pixels[i * side_ + j] = x < width ? row + x * target.pixel_stride<float>() : discard;
      }
      const int tiles = std::clamp((output.width - left) / side_, 1, length - done);
      transforms_.transform_output({products + (slot + done) * product_stride_, product_stride_}, product_channels_,
                                   operands.bias + channel, operands.clamp, {pixels, advances, tiles, channels});
      done += tiles;
    }
  });
}

void Winograd::run_block(Cursor first_tile, int count, int begin, int end, const Operands& operands,
                         const Buffers& buffers) const {
  const int inputs = transformed_.inputs;
  if (layout_ == Layout::winograd4_folded) {
    fold_inputs(first_tile, count, operands.table, buffers);
  } else {
    transform_inputs(first_tile, count, operands.table, buffers.transformed);
  }
  for_each_panel_group(kernels_, begin, end, [&](int channel, int channels) {
    const float* weights =
        made_ ? made_->panels_for(operands.weights, channel, channels, buffers.weights)
              : static_cast<const float*>(operands.weights) + std::ptrdiff_t{channel} * positions_ * inputs;
    kernels_.multiply_positions({.in = {buffers.transformed, transformed_stride_},
                                 .out = {buffers.products, product_stride_},
                                 .in_position_stride = position_floats_,
                                 .out_position_stride = product_channels_,
                                 .weights = weights,
                                 .positions = positions_,
                                 .depth = inputs,
                                 .tiles = count,
                                 .panels = divide_up(channels, kPanel)});
    transform_outputs(first_tile, count, channel, channels, buffers.products, operands, buffers.discard);
  });
  for_each_row_piece(tiles_, first_tile, count, [&](Cursor tile, int length, int /*slot*/) {
    Cursor at = top_left(tile);
    const int pixels = std::min(length * side_, problem_.output.width - at.x);
    for (const int bottom = std::min(at.y + side_, problem_.output.height); at.y < bottom; ++at.y) {
      operands.finish({at, pixels, begin, end - begin});
    }
  });
}

void Winograd::run(Rows rows, const Operands& operands, const Workers& workers) const {
  const int height = problem_.output.height;
  THIMBLE_DEBUG_CHECK(rows.begin >= 0 && rows.begin < rows.end && rows.end <= problem_.output.rows());
  THIMBLE_DEBUG_CHECK(rows.begin % height % side_ == 0 && rows.end % height % side_ == 0);
  const auto tile_row = [&](int row) { return row / height * tiles_.height + divide_up(row % height, side_); };
  const int first_row = tile_row(rows.begin);
  const int tiles = (tile_row(rows.end) - first_row) * tiles_.width;
  const int groups = divide_up(tiles, kernels_.tile_pixels);

  // With few tiles or large weights, threads share out the channels and each transforms the input for itself.
  const int threads = workers.pool.threads();
  const int outputs = problem_.filters.outputs;
  const bool by_channels =
      groups < threads || (weight_bytes_ > kCachedWeightBytes && tiles < 2 * threads * block_tiles_);
  const int part_channels = round_up(divide_up(outputs, by_channels ? threads : 1), kPanel);
  const int block_groups = block_tiles_ / kernels_.tile_pixels;

  const auto run_groups = [&](int unit, int end, std::byte* workspace) {
    Carver carver(workspace);
    const Buffers buffers = carve(carver);
    while (unit < end) {
      const int group = unit % groups;
      const int count = std::min({block_groups, groups - group, end - unit});
      const int first = group * kernels_.tile_pixels;
      const int channel = unit / groups * part_channels;
      run_block(cursor_at(tiles_, first_row, first), std::min(count * kernels_.tile_pixels, tiles - first), channel,
                std::min(channel + part_channels, outputs), operands, buffers);
      unit += count;
    }
  };
  workers.share(divide_up(outputs, part_channels) * groups, cost().per_row * rows.count(), run_groups,
                made_ ? std::min(kTaskTilesForMadeWeights / kernels_.tile_pixels, groups) : block_groups);
}

}  // namespace

std::unique_ptr<Algorithm> make_winograd(const Problem& problem, Layout layout, const kernels::KernelSet& kernels,
                                         Encoding encoding) {
  return std::make_unique<Winograd>(problem, layout, encoding, kernels);
}

}  // namespace thimble::conv
