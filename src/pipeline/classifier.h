// From a picture to its likeliest classes. It is what `thimble classify` is made of.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "pipeline/picture_runner.h"

namespace thimble::pipeline {

// That of torchvision and most of timm.
inline constexpr Preprocessing kImageNetPreprocessing{
    vision::Fit::crop, false, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}};

// Ultralytics' classifiers, which take samples of 0 to 1 and are best cropped without a margin.
bool is_ultralytics_classifier(const graph::Graph& graph);

struct ClassScore {
  int class_index = 0;
  float score = 0;  // A probability, whether the network ends in one or in logits.
};

class Classifier {
 public:
  // Throws unless the first output is one score for each class.
  Classifier(NetworkPtr network, const Settings& settings, const PictureOptions& options);

  PictureRunner& runner() { return runner_; }
  int classes() const { return classes_; }

  // The best `count`, best first, until the next call.
  std::span<const ClassScore> classify(const media::Picture& picture, std::size_t count);

 private:
  PictureRunner::Purpose examine(const graph::Graph& graph);

  int classes_ = 0;
  bool gives_probabilities_ = false;
  std::vector<ClassScore> scores_;
  PictureRunner runner_;  // Last, because making it calls examine().
};

}  // namespace thimble::pipeline
