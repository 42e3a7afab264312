// Finding small objects in a large picture: it is cut into overlapping tiles, the network looks at each and at the
// whole, and their boxes are merged.
//
// An object that is smaller than the overlap lies whole in some tile, and a large one is found in the whole picture.
// Both also leave fragments where a tile's edge cuts them, and those overlap the real box too little for suppression to
// tell. So whole boxes are suppressed among themselves first. A fragment then goes if it lies mostly inside one of
// them, and fragments that continue each other across an edge are joined.
#pragma once

#include <cstdint>
#include <span>

#include "base/pages.h"
#include "base/row_source.h"
#include "vision/letterbox_rows.h"
#include "vision/nms.h"

namespace thimble::vision {

inline constexpr int kLeastTileSide = 32;

// Evenly spaced, and overlapping by at least a fifth.
class TileGrid {
 public:
  TileGrid(Size picture, int side);

  int count() const { return across_ * down_; }
  // Row by row.
  Covered tile(int index) const;
  // Whether a box in the picture's pixels reaches an edge of the tile that is not the picture's.
  bool cuts(const Covered& tile, const Box& box) const;

 private:
  Size picture_;
  Size tile_;
  int across_;
  int down_;
};

// Candidate::prediction for the box that is found `number`-th in all tiles.
inline std::int32_t tile_prediction(int number, bool is_fragment) { return 2 * number + (is_fragment ? 1 : 0); }

// As suppress(), for candidates from tile_prediction(). `are_turned` if their one extra field is an angle.
std::span<Candidate> merge_tiles(CandidateList& candidates, const NmsOptions& options, bool are_turned) noexcept;

// Part of a picture whose rows can be asked for in any order.
class TileRows final : public RowSource {
 public:
  TileRows(RowSource& picture, const Covered& tile) : picture_(picture), tile_(tile) {}

  int width() const override { return tile_.width; }
  int height() const override { return tile_.height; }
  const std::uint8_t* row(int y) override { return picture_.row(tile_.top + y) + 3 * tile_.left; }

 private:
  RowSource& picture_;
  const Covered tile_;
};

// Keeps the last rows of a picture that can be read only in order, so that each tile of a row can go over them.
class StripRows final : public RowSource {
 public:
  static std::size_t memory_bytes(Size picture, int rows);

  StripRows(RowSource& picture, int rows);

  int width() const override { return picture_.width(); }
  int height() const override { return picture_.height(); }
  const std::uint8_t* row(int y) override;

 private:
  RowSource& picture_;
  const int rows_;
  int rows_read_ = 0;
  Pages ring_;
};

}  // namespace thimble::vision
