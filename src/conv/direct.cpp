// Direct convolution, in any arithmetic. A band is cut into chunks of output channels, whose weights stay in a core's
// own cache, and each chunk into blocks of tiles, whose output stays in the first-level cache until it is finished.
//
// Floats are written where they belong. Sums, and values that will be narrowed, are staged in the workspace.
#include <algorithm>

#include "conv/algorithm.h"
#include "conv/multiplier.h"
#include "conv/tiler.h"

namespace thimble::conv {
namespace {

using kernels::kPanel;

// A thread goes through all of its pixels with this much of the weights before it turns to the next channels.
constexpr std::size_t kChunkWeightBytes = 256 * 1024;
// The output of a block of tiles is still in the first-level cache when it is finished.
constexpr std::size_t kBlockOutputBytes = 16 * 1024;
constexpr std::size_t kBlockSumsBytes = 10 * 1024;
constexpr std::size_t kBlockPointerBytes = 16 * 1024;
constexpr std::size_t kUsualLeastBlockTiles = 4;  // Unless their pointers would take too much room.
constexpr std::size_t kMostBlockTiles = 32;
// A block's sums are made and finished this many channels at a time.
constexpr int kSliceChannels = 2 * kPanel;
// Each task widens its own weights, which this many tiles make a small part of its time.
constexpr int kLeastWideningTiles = 24;

// For the cost model: starting and storing the sums of one value, and pointing at the inputs of one pixel.
constexpr double kOperationsPerOutput = 6;
constexpr double kPointingNsPerPixel = 1;

class Direct final : public Algorithm {
 public:
  Direct(const Problem& problem, Encoding encoding, const kernels::KernelSet& kernels);

  const char* name() const override { return "direct"; }
  Layout layout() const override { return Layout::panels; }
  std::size_t workspace_bytes() const override {
    Carver carver;
    carve(carver);
    return carver.bytes();
  }
  Cost cost() const override { return cost_; }
  void run(Rows rows, const Operands& operands, const Workers& workers) const override;

 private:
  struct Workspace {
    Tiler::Tables tables;
    kernels::Target staging;  // Without data if the output is written in place.
    Multiplier::Widened widened;
  };

  Workspace carve(Carver& carver) const;
  void run_block(Cursor start, int pixels, Channels chunk, const Operands& operands, Workspace& workspace) const;
  void finish(Cursor start, int pixels, Channels channels, const Operands& operands, kernels::Target staging) const;

  const Problem& problem_;
  const Multiplier multiplier_;
  const Tiler tiler_;
  int chunk_channels_;
  int staging_stride_ = 0;
  int block_tiles_;
  Cost cost_;
};

Direct::Direct(const Problem& problem, Encoding encoding, const kernels::KernelSet& kernels)
    : problem_(problem),
      multiplier_(problem.filters, encoding, problem.input.segments[0].element, kernels),
      tiler_(problem, multiplier_.tile_pixels()) {
  const Filters& filters = problem.filters;
  THIMBLE_CHECK(problem.output.is_strided() && problem.output.channels == filters.outputs);

  const int panels = divide_up(filters.group_outputs(), kPanel);
  const auto fitting = static_cast<int>(kChunkWeightBytes / multiplier_.panel_bytes());
  // An even number of chunks keeps two threads from both reading the one in the middle.
  int chunks = divide_up(panels, std::max(fitting, multiplier_.tile_panels()));
  if (chunks > 1) chunks = round_up(chunks, 2);
  chunk_channels_ = std::max(divide_up(panels, chunks), std::min(multiplier_.tile_panels(), 2)) * kPanel;

  int block_channels = std::min(chunk_channels_, panels * kPanel);
  if (multiplier_.leaves_sums()) block_channels = multiplier_.sums_stride(std::min(block_channels, kSliceChannels));
  if (multiplier_.leaves_sums() || !problem.output.holds<float>()) staging_stride_ = block_channels;
  const std::size_t tile_output_bytes = sizeof(float) * multiplier_.tile_pixels() * block_channels;
  const std::size_t block_bytes = multiplier_.leaves_sums() ? kBlockSumsBytes : kBlockOutputBytes;
  const std::size_t tiles = std::min(std::max(block_bytes / tile_output_bytes, kUsualLeastBlockTiles),
                                     kBlockPointerBytes / tiler_.pointer_bytes());
  block_tiles_ = static_cast<int>(std::clamp<std::size_t>(tiles, 1, kMostBlockTiles));

  const double pixel_ns = filters.groups * multiplier_.pixel_ns(filters.group_outputs()) +
                          vector_ns(kernels, filters.outputs, kOperationsPerOutput) + kPointingNsPerPixel;
  cost_ = {pixel_ns * problem.output.width,
           pixel_ns * multiplier_.tile_pixels() * kWastedTilesPerBand + multiplier_.readying_ns()};
}

Direct::Workspace Direct::carve(Carver& carver) const {
  Workspace workspace{tiler_.carve(carver, block_tiles_)};
  if (staging_stride_ > 0) {
    const std::size_t pixels = static_cast<std::size_t>(block_tiles_) * multiplier_.tile_pixels();
    workspace.staging = {carver.take<float>(pixels * staging_stride_), staging_stride_};
  }
  const int channels = std::min(chunk_channels_, problem_.filters.group_outputs());
  workspace.widened.panels = carver.take<float>(multiplier_.widened_floats(channels));
  return workspace;
}

void Direct::finish(Cursor start, int pixels, Channels channels, const Operands& operands,
                    kernels::Target staging) const {
  const int first = channels.group * problem_.filters.group_outputs() + channels.begin;
  for_each_row_piece(problem_.output, start, pixels, [&](Cursor piece, int length, int slot) {
    float* values = staging.data != nullptr ? staging.data + slot * staging.stride : nullptr;
    operands.finish({piece, length, first, channels.count(), {values, staging.stride}});
  });
}

void Direct::run_block(Cursor start, int pixels, Channels chunk, const Operands& operands, Workspace& workspace) const {
  const kernels::Target staging = workspace.staging;
  const std::span tiles = tiler_.point(operands.table, start, pixels, chunk.group, staging, workspace.tables);
  if (!multiplier_.leaves_sums()) {
    const int first = chunk.group * problem_.filters.group_outputs() + chunk.begin;
    multiplier_.convolve(tiles, operands.weights, chunk, operands.bias + first, operands.clamp,
                         staging.data != nullptr ? 0 : first, workspace.widened);
    return finish(start, pixels, chunk, operands, staging);
  }
  for (int begin = chunk.begin; begin < chunk.end; begin += kSliceChannels) {
    const Channels slice{chunk.group, begin, std::min(begin + kSliceChannels, chunk.end)};
    multiplier_.sum(tiles, pixels, operands.weights, slice, begin == chunk.begin, staging);
    finish(start, pixels, slice, operands, staging);
  }
}

void Direct::run(Rows rows, const Operands& operands, const Workers& workers) const {
  THIMBLE_DEBUG_CHECK(rows.begin >= 0 && rows.begin < rows.end && rows.end <= problem_.output.rows());
  const Filters& filters = problem_.filters;
  const int tile_pixels = multiplier_.tile_pixels();
  const int pixels = rows.count() * problem_.output.width;
  const int tiles = divide_up(pixels, tile_pixels);
  // With few pixels, threads share out the channels instead.
  const bool few_pixels = tiles < 2 * workers.pool.threads();
  const int chunk_channels = few_pixels ? std::min(chunk_channels_, 2 * kPanel) : chunk_channels_;
  const int group_chunks = divide_up(filters.group_outputs(), chunk_channels);

  const auto run_units = [&](int unit, int end, std::byte* memory) {
    Carver carver(memory);
    Workspace workspace = carve(carver);
    while (unit < end) {
      const int tile = unit % tiles;
      const int count = std::min({block_tiles_, tiles - tile, end - unit});
      const int first_channel = unit / tiles % group_chunks * chunk_channels;
      const Channels chunk{unit / tiles / group_chunks, first_channel,
                           std::min(first_channel + chunk_channels, filters.group_outputs()), tile == 0};
      const int first_pixel = tile * tile_pixels;
      run_block(cursor_at(problem_.output, rows.begin, first_pixel),
                std::min(count * tile_pixels, pixels - first_pixel), chunk, operands, workspace);
      unit += count;
    }
  };
  workers.share(filters.groups * group_chunks * tiles, cost_.per_row * rows.count(), run_units,
                multiplier_.widens() ? std::min(kLeastWideningTiles, tiles) : 1);
}

}  // namespace

std::unique_ptr<Algorithm> make_direct(const Problem& problem, const kernels::KernelSet& kernels, Encoding encoding) {
  return std::make_unique<Direct>(problem, encoding, kernels);
}

}  // namespace thimble::conv
