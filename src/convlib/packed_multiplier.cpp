#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "conv/cost.h"
#include "conv/panels.h"
#include "conv/workers.h"
#include "convlib/multiplier.h"
#include "convlib/packed_filters.h"

namespace thimble::convlib {
namespace {

using kernels::kMaxTilePixels;
using kernels::kPanel;

// A thread takes all of its products through this much of the weights, which stays in its cache, before the next.
constexpr std::size_t kChunkWeightBytes = 512 * 1024;
// Tiles of rows that share one pass over a chunk.
constexpr int kBlockTiles = 4;

class PackedMultiplier final : public Multiplier {
 public:
  explicit PackedMultiplier(const Geometry& geometry) : geometry_(geometry), kernels_(kernels::default_set()) {
    const int panels = divide_up(geometry.filters, kPanel);
    const auto fitting = static_cast<int>(kChunkWeightBytes / (sizeof(float) * kPanel * geometry.depth));
    chunk_filters_ = kPanel * divide_up(panels, divide_up(panels, std::max(fitting, kernels_.tile_panels)));
  }

  std::size_t weight_bytes() const override { return packed_bytes(geometry_, conv::Layout::panels); }

  double cost_ns(int count, int rows) const override {
    const auto bytes = static_cast<double>(weight_bytes());
    const double row_ns =
        conv::multiply_ns(kernels_, bytes / sizeof(float)) + conv::vector_ns(kernels_, geometry_.filters, 6) + 1;
    return row_ns * count * (rows + kernels_.tile_pixels / 4.0) + conv::fetch_ns(bytes);
  }

  void prepare(const float* weights, std::span<const float> bias) override {
    filters_ = PackedFilters(geometry_, conv::Layout::panels, weights, bias);
  }

  void multiply(const Products& products, ThreadPool& pool) const override {
    const int block_rows = kBlockTiles * kernels_.tile_pixels;
    const int product_blocks = divide_up(products.rows, block_rows);
    const int blocks = products.count * product_blocks;
    const int units = checked_multiply(blocks, divide_up(geometry_.filters, chunk_filters_));
    conv::Workers{pool}.share(units, cost_ns(products.count, products.rows), [&](int begin, int end, std::byte*) {
      for (int unit = begin; unit < end; ++unit) {
        const int row = unit % product_blocks * block_rows;
        multiply_block(products, unit % blocks / product_blocks, row, std::min(block_rows, products.rows - row),
                       unit / blocks * chunk_filters_);
      }
    });
  }

 private:
  void multiply_block(const Products& products, int product, int first_row, int rows, int first_filter) const {
    const int tile_rows = kernels_.tile_pixels;
    const int tile_count = divide_up(rows, tile_rows);
    const float* input = products.input(product);
    float* output = products.output + static_cast<std::ptrdiff_t>(product) * products.rows * geometry_.filters;
    std::array<const float*, kBlockTiles * kMaxTilePixels> inputs;
    std::array<float*, kBlockTiles * kMaxTilePixels> outputs;
    std::array<kernels::Tile, kBlockTiles> tiles;
    for (int i = 0; i < tile_count * tile_rows; ++i) {
      const std::ptrdiff_t row = first_row + std::min(i, rows - 1);
      inputs[i] = input + row * products.row_stride;
      outputs[i] = output + row * geometry_.filters;
    }
    for (int tile = 0, row = 0; tile < tile_count; ++tile, row += tile_rows) {
      tiles[tile] = {.inputs = &inputs[row],
                     .run_lengths = &geometry_.depth,
                     .runs = 1,
                     .pixels = std::min(tile_rows, rows - row),
                     .outputs = &outputs[row]};
    }
    const kernels::Panels panels{.weights = filters_.weights.as<float>(),
                                 .stride = std::ptrdiff_t{geometry_.depth} * kPanel,
                                 .bias = filters_.bias.data()};
    conv::convolve_channels(kernels_, tiles.data(), tile_count, panels, first_filter,
                            std::min(first_filter + chunk_filters_, geometry_.filters));
  }

  const Geometry geometry_;
  const kernels::KernelSet& kernels_;
  int chunk_filters_;
  PackedFilters filters_;
};

}  // namespace

std::unique_ptr<Multiplier> make_packed_multiplier(const Geometry& geometry) {
  return std::make_unique<PackedMultiplier>(geometry);
}

}  // namespace thimble::convlib
