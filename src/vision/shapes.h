// What a model says of its detections beyond their boxes: masks, key points or corners, in pixels of the upright
// picture. An object is named by its place among the detections.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "vision/candidates.h"
#include "vision/mask.h"

namespace thimble::vision {

// As much as drawing needs.
class Shapes {
 public:
  using Kind = ExtraFields::Kind;

  virtual ~Shapes() = default;

  virtual Kind kind() const = 0;
  // 0 unless it is of that kind. The rest may be called only for their own kind.
  virtual int key_point_count() const = 0;
  virtual KeyPoint key_point(std::size_t object, int point) const = 0;
  // They can lie outside the picture.
  virtual std::array<Point, 4> corners(std::size_t object) const = 0;
  virtual void scan_mask_row(std::size_t object, int y, TakeSpan take) const = 0;
};

// Those of a run. It works each out when it is asked, from the run's own memory, and stores nothing. One thread at a
// time.
class PredictedShapes final : public Shapes {
 public:
  // It borrows `candidates`.
  PredictedShapes(const ExtraFields& fields, const CandidateList& candidates)
      : fields_(fields), candidates_(candidates) {}

  // `kept` are in the list. They and the prototypes must last as long as it is asked.
  void describe(std::span<const Candidate> kept, const Letterbox& letterbox, const Prototypes& prototypes);

  // Clipped to the picture. That of a rotated box encloses its corners.
  Box box(std::size_t object) const;
  Size picture_size() const { return letterbox_.source; }
  std::size_t object_count() const { return kept_.size(); }
  MaskMaker mask(std::size_t object) const;
  // Copies, which are empty for a model of another kind.
  Mask stored_mask(std::size_t object) const;
  std::vector<KeyPoint> key_points(std::size_t object) const;
  bool key_points_have_scores() const { return fields_.per_point > 2; }

  Kind kind() const override { return fields_.kind; }
  int key_point_count() const override { return kind() == Kind::key_points ? fields_.count / fields_.per_point : 0; }
  KeyPoint key_point(std::size_t object, int point) const override;
  std::array<Point, 4> corners(std::size_t object) const override;
  void scan_mask_row(std::size_t object, int y, TakeSpan take) const override { mask(object).scan_row(y, take); }

 private:
  std::span<const float> extras_of(std::size_t object, Kind expected) const;

  const ExtraFields fields_;
  const CandidateList& candidates_;
  std::span<const Candidate> kept_;
  Letterbox letterbox_;
  Prototypes prototypes_;
  mutable std::vector<float> scratch_;
};

}  // namespace thimble::vision
