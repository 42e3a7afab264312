#include "vision/tiles.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "vision/turned_box.h"

namespace thimble::vision {
namespace {

constexpr int kSidesPerOverlap = 5;
// A box within this share of a tile's side of its edge may go on beyond it.
constexpr float kEdgeShare = 0.01F;
// The share of a fragment that must lie inside another box, and by which two must agree along the edge between them.
constexpr float kLeastShare = 0.5F;

int tiles_along(int extent, int side) { return 1 + divide_up(extent - side, side - side / kSidesPerOverlap); }

int start_of(int index, int count, int slack) {
  return count > 1 ? static_cast<int>(std::int64_t{slack} * index / (count - 1)) : 0;
}

bool is_fragment(const Candidate& box) { return box.prediction % 2 == 1; }

bool agree(float a_from, float a_to, float b_from, float b_to) {
  return std::min(a_to, b_to) - std::max(a_from, b_from) >
         kLeastShare * (std::max(a_to, b_to) - std::min(a_from, b_from));
}

bool continue_each_other(const Box& a, const Box& b) {
  return shared_area(a, b) > 0 && (agree(a.x1, a.x2, b.x1, b.x2) || agree(a.y1, a.y2, b.y1, b.y2));
}

}  // namespace

TileGrid::TileGrid(Size picture, int side)
    : picture_(picture),
      tile_{std::min(side, picture.width), std::min(side, picture.height)},
      across_(tiles_along(picture.width, tile_.width)),
      down_(tiles_along(picture.height, tile_.height)) {
  THIMBLE_CHECK(side >= kLeastTileSide);
}

Covered TileGrid::tile(int index) const {
  return {start_of(index % across_, across_, picture_.width - tile_.width),
          start_of(index / across_, down_, picture_.height - tile_.height), tile_.width, tile_.height};
}

bool TileGrid::cuts(const Covered& tile, const Box& box) const {
  const auto along = [](float from, float to, int start, int side, int extent) {
    const float margin = kEdgeShare * static_cast<float>(side);
    return (start > 0 && from < static_cast<float>(start) + margin) ||
           (start + side < extent && to > static_cast<float>(start + side) - margin);
  };
  return along(box.x1, box.x2, tile.left, tile.width, picture_.width) ||
         along(box.y1, box.y2, tile.top, tile.height, picture_.height);
}

std::span<Candidate> merge_tiles(CandidateList& candidates, const NmsOptions& options, bool are_turned) noexcept {
  const std::span<Candidate> boxes = candidates.sorted();
  std::ranges::sort(boxes, [](const Candidate& a, const Candidate& b) {
    return is_fragment(a) != is_fragment(b) ? is_fragment(b) : is_better(a, b);
  });
  const auto overlap = [&](const Candidate& a, const Candidate& b) {
    if (!are_turned) return intersection_over_union(a, b);
    return gaussian_overlap({a, candidates.extras_of(a)[0]}, {b, candidates.extras_of(b)[0]});
  };
  std::size_t kept = 0;
  for (const Candidate& box : boxes) {
    const auto absorbs = [&](Candidate& other) {
      if (!options.across_classes && other.class_index != box.class_index) return false;
      if (!is_fragment(box)) return overlap(other, box) > options.iou_threshold;
      if (are_turned || !is_fragment(other) || !continue_each_other(other, box))
        return shared_area(other, box) > kLeastShare * box.area();
      static_cast<Box&>(other) = {std::min(other.x1, box.x1), std::min(other.y1, box.y1), std::max(other.x2, box.x2),
                                  std::max(other.y2, box.y2)};
      return true;
    };
    if (std::ranges::none_of(boxes.first(kept), absorbs)) boxes[kept++] = box;
  }
  std::ranges::sort(boxes.first(kept), is_better);
  return boxes.first(std::min(kept, options.max_detections));
}

std::size_t StripRows::memory_bytes(Size picture, int rows) {
  return round_to_pages(std::size_t{3} * picture.width * std::min(rows, picture.height));
}

StripRows::StripRows(RowSource& picture, int rows)
    : picture_(picture), rows_(std::min(rows, picture.height())), ring_(memory_bytes({width(), height()}, rows)) {}

const std::uint8_t* StripRows::row(int y) {
  THIMBLE_CHECK(y >= rows_read_ - rows_);
  const std::size_t row_bytes = std::size_t{3} * width();
  const auto place_of = [&](int row) { return ring_.as<std::uint8_t>() + row % rows_ * row_bytes; };
  for (; rows_read_ <= y; ++rows_read_) std::memcpy(place_of(rows_read_), picture_.row(rows_read_), row_bytes);
  return place_of(y);
}

}  // namespace thimble::vision
