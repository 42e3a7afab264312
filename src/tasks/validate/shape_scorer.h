// Mean average precision for a model's masks, key points or rotated boxes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "thimble/accuracy.h"
#include "vision/average_precision.h"
#include "vision/shape_overlap.h"

namespace thimble::tasks {

class ShapeScorer {
 public:
  // For the runs of the two masks that are being compared, and the shapes of one picture.
  static constexpr std::size_t kWorkingBytes = std::size_t{2} << 20;

  explicit ShapeScorer(vision::Shapes::Kind kind) : kind_(kind) {}

  // TrueBox::shape is a place in `shapes`. All are in pixels.
  void add(std::span<const Detection> found, const vision::PredictedShapes& predicted,
           std::vector<vision::TrueBox> truth, std::span<const vision::TrueShape> shapes);

  // Nothing, and a warning, unless every object was labelled with a shape. A score on the rest would pass for the
  // whole.
  std::optional<ShapeAccuracy> finish(std::vector<std::string>& warnings);

 private:
  const vision::Shapes::Kind kind_;
  vision::PrecisionTally tally_;
  std::size_t without_shape_ = 0;
};

// What another detector predicts, as a label.
vision::TrueShape label_of(const vision::PredictedShapes& predicted, std::size_t object);

}  // namespace thimble::tasks
