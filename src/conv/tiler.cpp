#include "conv/tiler.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace thimble::conv {
namespace {

// The most words in a pixel, and pixels of a row, for which edges are copied.
constexpr int kMostCopiedWords = 16;
constexpr int kMostCopiedColumns = 4;

std::ptrdiff_t word_stride(const Segment& segment) {
  return static_cast<std::ptrdiff_t>(static_cast<std::size_t>(segment.pixel_stride_bytes) / sizeof(float));
}

}  // namespace

Tiler::Tiler(const Problem& problem, int tile_pixels)
    : problem_(problem),
      tile_pixels_(tile_pixels),
      group_words_(words_of(problem.input.segments[0], problem.filters.inputs)) {
  const Filters& filters = problem.filters;
  const View& input = problem.input;
  const Element element = input.segments[0].element;
  THIMBLE_CHECK(input.channels == filters.inputs * filters.groups && input.is_in_words());
  THIMBLE_CHECK(filters.groups == 1 || (input.is_strided() && filters.inputs * element.bytes() % sizeof(float) == 0));
  for (int tap = 0; tap < filters.taps(); ++tap) {
    for (const Segment& segment : input.segments)
      tap_runs_.push_back(words_of(segment, segment.channels / filters.groups));
  }
  const bool taps_adjoin = problem.x.dilation == 1 && word_stride(input.segments[0]) == group_words_;
  if (input.is_strided() && filters.groups == 1 && (taps_adjoin || filters.width == 1)) {
    row_runs_.assign(filters.height, filters.width * group_words_);
  }

  const int room = input.width + problem.x.pad - (filters.width - 1) * problem.x.dilation;
  inside_ = {divide_up(problem.x.pad, problem.x.stride),
             std::min(divide_up(std::max(room, 0), problem.x.stride), problem.output.width)};
  for (const Segment& segment : input.segments) {
    if (tile_pixels * problem.x.stride % (1 << segment.shift_x) != 0) tiles_repeat_ = false;
  }

  copies_edges_ = !row_runs_.empty() && filters.width > 1 && group_words_ <= kMostCopiedWords &&
                  inside_.count() >= tile_pixels && problem.output.width - inside_.count() <= kMostCopiedColumns;
  if (copies_edges_) tap_runs_ = std::vector<int>();

  const bool reaches_padding = problem.y.pad > 0 || inside_.count() < problem.output.width || filters.height > 1 ||
                               (problem.output.height - 1) * problem.y.stride >= input.height;
  if (!reaches_padding) return;
  padding_.resize(static_cast<std::size_t>(filters.width) * group_words_);
  std::memset(padding_.data(), element.zero_point, padding_.size() * sizeof(float));
}

Tiler::Tables Tiler::carve(Carver& carver, int tiles) const {
  const std::size_t pixels = static_cast<std::size_t>(tiles) * tile_pixels_;
  const std::size_t edge_pixels = (pixels / problem_.output.width + 2) * (problem_.output.width - inside_.count());
  return {carver.take<kernels::Tile>(tiles), carver.take<const float*>(pixels * most_runs()),
          carver.take<float*>(pixels), carver.take<std::ptrdiff_t>(tiles * most_runs()),
          carver.take<float>(copies_edges_ ? edge_pixels * row_runs_.size() * row_runs_[0] : 0)};
}

const float* Tiler::copy_edge(const float* row, int left, float*& edges) const {
  const int begin = std::clamp(-left, 0, problem_.filters.width);
  const int end = std::clamp(problem_.input.width - left, begin, problem_.filters.width);
  std::memcpy(edges, padding_.data(), sizeof(float) * row_runs_[0]);
  if (begin < end)
    std::memcpy(edges + begin * group_words_, row + (left + begin) * group_words_,
                sizeof(float) * (end - begin) * group_words_);
  return std::exchange(edges, edges + row_runs_[0]);
}

void Tiler::point_at_rows(RowTable table, Cursor at, int pixels, const float** inputs, float*& edges) const {
  const Segment& segment = problem_.input.segments[0];
  const int left = at.x * problem_.x.stride - problem_.x.pad;
  const std::ptrdiff_t stride = word_stride(segment);
  const std::ptrdiff_t step = problem_.x.stride * stride;
  // The pixels whose windows lie inside.
  const int begin = std::clamp(inside_.begin - at.x, 0, pixels);
  const int end = std::clamp(inside_.end - at.x, begin, pixels);
  int y = at.y * problem_.y.stride - problem_.y.pad;
  for (int ky = 0; ky < problem_.filters.height; ++ky, y += problem_.y.dilation, inputs += tile_pixels_) {
    if (y < 0 || y >= problem_.input.height) {
      std::fill_n(inputs, pixels, padding_.data());
      continue;
    }
    const float* row = words_at(segment, table, {at.image, y, 0});
    for (int i = 0; i < begin; ++i) inputs[i] = copy_edge(row, left + i * problem_.x.stride, edges);
    for (int i = begin; i < end; ++i) inputs[i] = row + (left * stride + i * step);
    for (int i = end; i < pixels; ++i) inputs[i] = copy_edge(row, left + i * problem_.x.stride, edges);
  }
}

void Tiler::point_at_taps(RowTable table, Cursor at, int pixels, int group, const float** inputs) const {
  const int stride = problem_.x.stride;
  const float* padding = padding_.data();
  int y = at.y * problem_.y.stride - problem_.y.pad;
  for (int ky = 0; ky < problem_.filters.height; ++ky, y += problem_.y.dilation) {
    const int width = y >= 0 && y < problem_.input.height ? problem_.input.width : 0;
    for (int kx = 0; kx < problem_.filters.width; ++kx) {
      const int left = at.x * stride - problem_.x.pad + kx * problem_.x.dilation;
      for (const Segment& segment : problem_.input.segments) {
        const float* row = width > 0 ? words_at(segment, table, {at.image, y, 0}) + group * group_words_ : nullptr;
        const std::ptrdiff_t step = word_stride(segment);
        const int shift = segment.shift_x;
        for (int i = 0, x = left; i < pixels; ++i, x += stride) {
          inputs[i] = x >= 0 && x < width ? row + (x >> shift) * step : padding;
        }
        inputs += tile_pixels_;
      }
    }
  }
}

// Describes the tile at `at`, and as many repeats of it as `pixels` allows. Moves `tables` and `at` past them.
int Tiler::add_tile(RowTable table, Cursor& at, int pixels, int group, kernels::Target staging, Tables& tables) const {
  const View& output = problem_.output;
  const Segment& target = output.segments[0];
  const std::ptrdiff_t output_stride = staging.data != nullptr ? staging.stride : target.pixel_stride<float>();
  const int count = std::min(tile_pixels_, pixels);
  const bool in_one_row = at.x + count <= output.width;
  const bool is_inside =
      in_one_row ? at.x >= inside_.begin && at.x + count <= inside_.end : inside_.count() == output.width;
  const bool by_rows = copies_edges_ || (is_inside && !row_runs_.empty());
  const std::vector<int>& runs = by_rows ? row_runs_ : tap_runs_;
  const int repeats =
      in_one_row && is_inside && tiles_repeat_ ? std::max(std::min(pixels, inside_.end - at.x) / tile_pixels_, 1) : 1;
  *tables.tiles++ = {tables.inputs, runs.data(),     static_cast<int>(runs.size()), count, tables.outputs,
                     repeats,       tables.advances, tile_pixels_ * output_stride};

  const Cursor next = for_each_row_piece(output, at, count, [&](Cursor piece, int length, int slot) {
    if (by_rows) {
      point_at_rows(table, piece, length, tables.inputs + slot, tables.edges);
    } else {
      point_at_taps(table, piece, length, group, tables.inputs + slot);
    }
    float* first = staging.data != nullptr ? staging.data + slot * output_stride : target.pixel<float>(table, piece);
    for (int i = 0; i < length; ++i) tables.outputs[slot + i] = first + i * output_stride;
  });
  for (std::size_t run = 0; count < tile_pixels_ && run < runs.size(); ++run) {
    const float** inputs = tables.inputs + run * tile_pixels_;
    std::fill(inputs + count, inputs + tile_pixels_, inputs[0]);
  }
  for (std::size_t run = 0; repeats > 1 && run < runs.size();) {
    for (const Segment& segment : problem_.input.segments) {
      const bool is_padding = tables.inputs[run++ * tile_pixels_] == padding_.data();
      *tables.advances++ =
          is_padding ? 0 : (tile_pixels_ * problem_.x.stride >> segment.shift_x) * word_stride(segment);
    }
  }
  tables.inputs += runs.size() * tile_pixels_;
  tables.outputs += tile_pixels_;
  at = repeats > 1 ? for_each_row_piece(output, at, repeats * count, [](Cursor, int, int) {}) : next;
  return repeats * count;
}

std::span<const kernels::Tile> Tiler::point(RowTable table, Cursor start, int pixels, int group,
                                            kernels::Target staging, Tables tables) const {
  const kernels::Tile* first = tables.tiles;
  while (pixels > 0) {
    const int added = add_tile(table, start, pixels, group, staging, tables);
    if (staging.data != nullptr) staging.data += added * staging.stride;
    pixels -= added;
  }
  return {first, tables.tiles};
}

}  // namespace thimble::conv
