// From a picture to its likeliest classes. It is what thimble::Classifier and `thimble classify` are made of.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "inspect/classifier.h"
#include "tasks/picture_task.h"
#include "thimble/detection.h"

namespace thimble::tasks {

struct ClassifyOptions {
  std::size_t top_k = 5;
  inspect::Labels labels;
  inspect::PictureOptions picture;
};

class ClassifyTask final : public PictureTask {
 public:
  // Checks the model and the options. Nothing is loaded until it is prepared.
  ClassifyTask(Context context, const model::NetworkPtr& network, ClassifyOptions options = {});

  const inspect::ClassNames& names() const { return names_; }

  // Best first, until the next call.
  std::span<const ClassScore> classify(const PictureSource& source);

 private:
  ClassifyTask(Context context, const model::NetworkPtr& network, std::size_t top_k, inspect::ClassifierModel model);

  const inspect::ClassNames names_;
  const bool gives_probabilities_;
  const std::size_t top_k_;
  std::vector<ClassScore> scores_;
  const budget::Claim scores_claim_;
};

}  // namespace thimble::tasks
