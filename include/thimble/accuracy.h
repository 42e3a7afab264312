#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace thimble {

struct ClassAccuracy {
  int class_index = 0;  ///< The model's.
  std::string label = {};
  std::size_t instances = 0;  ///< Its labelled objects.
  double map50 = 0;
  double map50_95 = 0;
};

/// The same measure for what a model gives besides boxes.
struct ShapeAccuracy {
  std::string kind = {};  ///< "mask", "keypoints" or "corners".
  double map50 = 0;
  double map50_95 = 0;
};

/// COCO's mean average precision for boxes, from 0 to 1.
struct Accuracy {
  double map50 = 0;     ///< A box is right if it overlaps a labelled one by half.
  double map50_95 = 0;  ///< The mean over overlaps of 0.5, 0.55 and so on to 0.95.
  std::size_t pictures = 0;
  std::size_t instances = 0;
  std::vector<ClassAccuracy> classes = {};   ///< Those that have an instance. The figures above are their means.
  std::vector<std::string> warnings = {};    ///< What had to be assumed. Show them to someone.
  std::optional<ShapeAccuracy> shapes = {};  ///< If the model and the labels both have them.
};

}  // namespace thimble
