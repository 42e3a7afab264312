#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "thimble/accuracy.h"
#include "thimble/export.h"
#include "thimble/model.h"
#include "thimble/model_options.h"

namespace thimble {

/// As DetectorOptions, but with the thresholds at which accuracy is usually measured.
struct ValidationOptions {
  float confidence = 0.001F;
  float iou = 0.6F;
  int max_detections = 300;
  std::vector<int> classes = {};  ///< The classes to score; all if empty.
  int input_width = 0;
  int input_height = 0;
  std::string images_folder = {};  ///< Where the pictures of a COCO file are, if not in a usual place.
  /// Called before each picture. What it throws ends the work.
  std::function<void(std::size_t done, std::size_t total)> on_progress = {};
};

/// Scores a detector on a COCO `.json` or a YOLO `data.yaml`, in the model's Precision and within its Resources.
/// Throws Error if any picture or label cannot be read, and BudgetError before the first picture.
THIMBLE_API Accuracy validate(const Model& model, const std::string& dataset_path,
                              const ValidationOptions& options = {}, const ModelOptions& about_model = {});

/// The same with no labels: those are the boxes that `other` scores above 0.25. `pictures` are files or folders.
/// The options hold for both models, and the Resources of the first cover both. `other` runs in full precision.
THIMBLE_API Accuracy validate_against(const Model& model, const Model& other, const std::vector<std::string>& pictures,
                                      const ValidationOptions& options = {}, const ModelOptions& about_models = {});

}  // namespace thimble
