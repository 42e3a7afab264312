// Shapes that outlast their run, with masks as run lengths.
#pragma once

#include <cstdint>
#include <vector>

#include "vision/shapes.h"

namespace thimble::vision {

class StoredShapes final : public Shapes {
 public:
  // At most one of the three lists has anything, and then the same for each of `objects`. Throws if a mask's runs do
  // not add up to its size.
  StoredShapes(std::size_t objects, std::vector<KeyPoint> key_points, std::vector<Point> corners,
               const std::vector<Mask>& masks);

  Kind kind() const override;
  int key_point_count() const override { return key_point_count_; }
  KeyPoint key_point(std::size_t object, int point) const override;
  std::array<Point, 4> corners(std::size_t object) const override;
  void scan_mask_row(std::size_t object, int y, TakeSpan take) const override;

 private:
  struct Runs {
    Size size;
    std::vector<std::int64_t> ends;  // Of each run, counted column by column.
  };

  int key_point_count_ = 0;
  std::vector<KeyPoint> key_points_;
  std::vector<Point> corners_;
  std::vector<Runs> masks_;
};

}  // namespace thimble::vision
