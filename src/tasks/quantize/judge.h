// How well another network agrees with the subject on some pictures.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tasks/quantize/workshop.h"
#include "vision/average_precision.h"

namespace thimble::tasks::quantizer {

class Judge {
 public:
  // It borrows all. `stage` names its work in the progress.
  Judge(const Workshop& shop, std::span<const Sample> samples, std::string_view stage);

  // True for a detector that finds something in these pictures. Agreement is then mAP50-95 with the subject's boxes
  // as the labels, as in `val --against`. Otherwise it is the cosine between the two networks' outputs: the mean over
  // the pictures, for the output on which that is least.
  bool compares_boxes() const { return !labels_.empty(); }
  double agreement(const model::NetworkPtr& network) const;

 private:
  double box_agreement(const model::NetworkPtr& network) const;
  double cosine(const model::NetworkPtr& network) const;

  const Workshop& shop_;
  std::span<const Sample> samples_;
  std::string_view stage_;
  std::vector<std::vector<vision::TrueBox>> labels_;  // For each picture.
};

}  // namespace thimble::tasks::quantizer
