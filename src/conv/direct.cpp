// Direct convolution. With channels innermost, the inputs under one kernel row are consecutive. MEC copies those runs
// into a matrix; this only points at them, and at a run of zeros for the padding. Tiles of pixels straddle rows.
#include <algorithm>
#include <vector>

#include "conv/algorithm.h"
#include "conv/panels.h"

namespace thimble::conv {
namespace {

using kernels::kPanel;

// A thread goes through all of its pixels with this much of the weights before it turns to the next channels.
constexpr std::size_t kChunkWeightBytes = 256 * 1024;
// The output of a block of tiles is still in the first-level cache when it is finished.
constexpr std::size_t kBlockOutputBytes = 16 * 1024;
constexpr std::size_t kBlockPointerBytes = 16 * 1024;
constexpr std::size_t kUsualLeastBlockTiles = 4;  // Unless their pointers would take too much room.
constexpr std::size_t kMostBlockTiles = 32;

// For the cost model: starting and storing the sums of one value, and pointing at the inputs of one pixel.
constexpr double kOperationsPerOutput = 6;
constexpr double kPointingNsPerPixel = 1;

class Direct final : public Algorithm {
 public:
  Direct(const Problem& problem, const kernels::KernelSet& kernels);

  const char* name() const override { return "direct"; }
  Layout layout() const override { return Layout::panels; }
  std::size_t workspace_bytes() const override {
    Carver carver;
    carve(carver);
    return carver.bytes();
  }
  Cost cost() const override;
  void run(Rows rows, const Operands& operands, const Workers& workers) const override;

 private:
  struct Tables {
    kernels::Tile* tiles;
    const float** inputs;
    float** outputs;
    std::ptrdiff_t* advances;
  };
  // Output channels [begin, end) of one group.
  struct Chunk {
    int group;
    int begin;
    int end;
    bool is_new;  // Its weights have not been read in this band, and are worth prefetching.
  };

  Tables carve(Carver& carver) const;
  void run_block(Cursor start, int pixels, Chunk chunk, const Operands& operands, const Tables& tables) const;
  int add_tile(RowTable table, Cursor& at, int pixels, int group, Tables& tables) const;
  void point_at_rows(RowTable table, Cursor at, int pixels, const float** inputs) const;
  void point_at_taps(RowTable table, Cursor at, int pixels, int group, const float** inputs) const;

  const Problem& problem_;
  const kernels::KernelSet& kernels_;
  std::vector<int> tap_runs_;  // A run for each tap and segment.
  std::vector<int> row_runs_;  // A run for each kernel row; empty if its taps are not consecutive.
  std::vector<float> zeros_;
  Rows inside_;               // The output columns whose windows lie inside the image.
  bool tiles_repeat_ = true;  // Whether each tile's pointers are the last one's, moved along.
  int chunk_channels_;
  int block_tiles_;
};

Direct::Direct(const Problem& problem, const kernels::KernelSet& kernels) : problem_(problem), kernels_(kernels) {
  const Filters& filters = problem.filters;
  const View& input = problem.input;
  THIMBLE_CHECK(input.holds<float>() && problem.output.holds<float>() && problem.output.is_strided());
  THIMBLE_CHECK(input.channels == filters.inputs * filters.groups && problem.output.channels == filters.outputs);
  THIMBLE_CHECK(filters.groups == 1 || input.is_strided());
  for (int tap = 0; tap < filters.taps(); ++tap) {
    for (const Segment& segment : input.segments) tap_runs_.push_back(segment.channels / filters.groups);
  }
  const bool taps_adjoin = problem.x.dilation == 1 && input.segments[0].pixel_stride<float>() == filters.inputs;
  if (input.is_strided() && filters.groups == 1 && (taps_adjoin || filters.width == 1)) {
    row_runs_.assign(filters.height, filters.width * filters.inputs);
  }
  const int room = input.width + problem.x.pad - (filters.width - 1) * problem.x.dilation;
  inside_ = {divide_up(problem.x.pad, problem.x.stride),
             std::min(divide_up(std::max(room, 0), problem.x.stride), problem.output.width)};
  for (const Segment& segment : input.segments) {
    if (kernels.tile_pixels * problem.x.stride % (1 << segment.shift_x) != 0) tiles_repeat_ = false;
  }
  const bool reaches_padding = problem.y.pad > 0 || inside_.count() < problem.output.width || filters.height > 1 ||
                               (problem.output.height - 1) * problem.y.stride >= input.height;
  if (reaches_padding) zeros_.resize(static_cast<std::size_t>(filters.width) * filters.inputs);

  const int panels = divide_up(filters.group_outputs(), kPanel);
  const auto fitting = static_cast<int>(kChunkWeightBytes / (filters.floats_each() * kPanel * sizeof(float)));
  // An even number of chunks keeps two threads from both reading the one in the middle.
  int chunks = divide_up(panels, std::max(fitting, kernels.tile_panels));
  if (chunks > 1) chunks = round_up(chunks, 2);
  chunk_channels_ = std::max(divide_up(panels, chunks), std::min(kernels.tile_panels, 2)) * kPanel;

  const std::size_t tile_output_bytes =
      sizeof(float) * kernels.tile_pixels * std::min(chunk_channels_, panels * kPanel);
  const std::size_t tile_pointer_bytes = sizeof(float*) * kernels.tile_pixels * tap_runs_.size();
  const std::size_t tiles =
      std::min(std::max<std::size_t>(kBlockOutputBytes / tile_output_bytes, kUsualLeastBlockTiles),
               kBlockPointerBytes / tile_pointer_bytes);
  block_tiles_ = static_cast<int>(std::clamp<std::size_t>(tiles, 1, kMostBlockTiles));
}

Direct::Tables Direct::carve(Carver& carver) const {
  const std::size_t pixels = static_cast<std::size_t>(block_tiles_) * kernels_.tile_pixels;
  return {carver.take<kernels::Tile>(block_tiles_), carver.take<const float*>(pixels * tap_runs_.size()),
          carver.take<float*>(pixels), carver.take<std::ptrdiff_t>(block_tiles_ * tap_runs_.size())};
}

Cost Direct::cost() const {
  const auto weights = static_cast<double>(packed_floats(problem_.filters, Layout::panels));
  const double pixel_ns = multiply_ns(kernels_, weights) +
                          vector_ns(kernels_, problem_.filters.outputs, kOperationsPerOutput) + kPointingNsPerPixel;
  return {pixel_ns * problem_.output.width,
          pixel_ns * kernels_.tile_pixels * kWastedTilesPerBand + fetch_ns(weights * sizeof(float))};
}

void Direct::point_at_rows(RowTable table, Cursor at, int pixels, const float** inputs) const {
  const Segment& segment = problem_.input.segments[0];
  const std::ptrdiff_t left = (at.x * problem_.x.stride - problem_.x.pad) * segment.pixel_stride<float>();
  const std::ptrdiff_t pixel_step = problem_.x.stride * segment.pixel_stride<float>();
  int y = at.y * problem_.y.stride - problem_.y.pad;
  for (int ky = 0; ky < problem_.filters.height; ++ky, y += problem_.y.dilation, inputs += kernels_.tile_pixels) {
    const bool inside = y >= 0 && y < problem_.input.height;
    const float* first = inside ? segment.row<float>(table, at.image, y) + left : zeros_.data();
    const std::ptrdiff_t step = inside ? pixel_step : 0;
    for (int i = 0; i < pixels; ++i) inputs[i] = first + i * step;
  }
}

void Direct::point_at_taps(RowTable table, Cursor at, int pixels, int group, const float** inputs) const {
  const int stride = problem_.x.stride;
  int y = at.y * problem_.y.stride - problem_.y.pad;
  for (int ky = 0; ky < problem_.filters.height; ++ky, y += problem_.y.dilation) {
    const int width = y >= 0 && y < problem_.input.height ? problem_.input.width : 0;
    for (int kx = 0; kx < problem_.filters.width; ++kx) {
      const int left = at.x * stride - problem_.x.pad + kx * problem_.x.dilation;
      for (const Segment& segment : problem_.input.segments) {
        const float* row =
            width > 0 ? segment.row<float>(table, at.image, y) + group * problem_.filters.inputs : nullptr;
        for (int i = 0, x = left; i < pixels; ++i, x += stride) {
          inputs[i] =
              x >= 0 && x < width ? row + (x >> segment.shift_x) * segment.pixel_stride<float>() : zeros_.data();
        }
        inputs += kernels_.tile_pixels;
      }
    }
  }
}

// Describes the tile at `at`, and as many repeats of it as `pixels` allows. Moves `tables` and `at` past them.
int Direct::add_tile(RowTable table, Cursor& at, int pixels, int group, Tables& tables) const {
  const View& output = problem_.output;
  const Segment& target = output.segments[0];
  const int tile_pixels = kernels_.tile_pixels;
  const int count = std::min(tile_pixels, pixels);
  const bool in_one_row = at.x + count <= output.width;
  const bool is_inside =
      in_one_row ? at.x >= inside_.begin && at.x + count <= inside_.end : inside_.count() == output.width;
  const bool by_rows = is_inside && !row_runs_.empty();
  const std::vector<int>& runs = by_rows ? row_runs_ : tap_runs_;
  const int repeats =
      in_one_row && is_inside && tiles_repeat_ ? std::max(std::min(pixels, inside_.end - at.x) / tile_pixels, 1) : 1;
  *tables.tiles++ = {tables.inputs,
                     runs.data(),
                     static_cast<int>(runs.size()),
                     count,
                     tables.outputs,
                     repeats,
                     tables.advances,
                     tile_pixels * target.pixel_stride<float>()};

  const Cursor next = for_each_row_piece(output, at, count, [&](Cursor piece, int length, int slot) {
    if (by_rows) {
      point_at_rows(table, piece, length, tables.inputs + slot);
    } else {
      point_at_taps(table, piece, length, group, tables.inputs + slot);
    }
    float* first = target.pixel<float>(table, piece);
    for (int i = 0; i < length; ++i) tables.outputs[slot + i] = first + i * target.pixel_stride<float>();
  });
  for (std::size_t run = 0; count < tile_pixels && run < runs.size(); ++run) {
    const float** inputs = tables.inputs + run * tile_pixels;
    std::fill(inputs + count, inputs + tile_pixels, inputs[0]);
  }
  for (std::size_t run = 0; repeats > 1 && run < runs.size();) {
    for (const Segment& segment : problem_.input.segments) {
      const bool is_padding = tables.inputs[run++ * tile_pixels] == zeros_.data();
      *tables.advances++ =
          is_padding ? 0 : (tile_pixels * problem_.x.stride >> segment.shift_x) * segment.pixel_stride<float>();
    }
  }
  tables.inputs += runs.size() * tile_pixels;
  tables.outputs += tile_pixels;
  at = repeats > 1 ? for_each_row_piece(output, at, repeats * count, [](Cursor, int, int) {}) : next;
  return repeats * count;
}

void Direct::run_block(Cursor start, int pixels, Chunk chunk, const Operands& operands, const Tables& tables) const {
  Tables next = tables;
  Cursor at = start;
  for (int done = 0; done < pixels;) done += add_tile(operands.table, at, pixels - done, chunk.group, next);

  const Filters& filters = problem_.filters;
  const int group_start = chunk.group * filters.group_outputs();
  const kernels::Panels panels{.weights = operands.weights + packed_index(filters, Layout::panels, group_start, 0, 0),
                               .stride = static_cast<std::ptrdiff_t>(filters.floats_each() * kPanel),
                               .bias = operands.bias + group_start,
                               .channels = filters.group_outputs(),
                               .output_offset = group_start,
                               .clamp = operands.clamp,
                               .prefetches = chunk.is_new};
  convolve_channels(kernels_, tables.tiles, static_cast<int>(next.tiles - tables.tiles), panels, chunk.begin,
                    chunk.end);
  for_each_row_piece(problem_.output, start, pixels, [&](Cursor piece, int length, int /*slot*/) {
    operands.finish({piece, length, group_start + chunk.begin, chunk.end - chunk.begin});
  });
}

void Direct::run(Rows rows, const Operands& operands, const Workers& workers) const {
  THIMBLE_DEBUG_CHECK(rows.begin >= 0 && rows.begin < rows.end && rows.end <= problem_.output.rows());
  const Filters& filters = problem_.filters;
  const int tile_pixels = kernels_.tile_pixels;
  const int pixels = rows.count() * problem_.output.width;
  const int tiles = divide_up(pixels, tile_pixels);
  // With few pixels, threads share out the channels instead.
  const bool few_pixels = tiles < 2 * workers.pool.threads();
  const int chunk_channels = few_pixels ? std::min(chunk_channels_, 2 * kPanel) : chunk_channels_;
  const int group_chunks = divide_up(filters.group_outputs(), chunk_channels);
  const int units = filters.groups * group_chunks * tiles;

  workers.share(units, cost().per_row * rows.count(), [&](int unit, int end, std::byte* workspace) {
    Carver carver(workspace);
    const Tables tables = carve(carver);
    while (unit < end) {
      const int tile = unit % tiles;
      const int count = std::min({block_tiles_, tiles - tile, end - unit});
      const int first_channel = unit / tiles % group_chunks * chunk_channels;
      const Chunk chunk{unit / tiles / group_chunks, first_channel,
                        std::min(first_channel + chunk_channels, filters.group_outputs()), tile == 0};
      const int first_pixel = tile * tile_pixels;
      run_block(cursor_at(problem_.output, rows.begin, first_pixel),
                std::min(count * tile_pixels, pixels - first_pixel), chunk, operands, tables);
      unit += count;
    }
  });
}

}  // namespace

std::unique_ptr<Algorithm> make_direct(const Problem& problem, const kernels::KernelSet& kernels) {
  return std::make_unique<Direct>(problem, kernels);
}

}  // namespace thimble::conv
