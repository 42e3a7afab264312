#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "thimble/detection.h"
#include "thimble/export.h"
#include "thimble/model.h"
#include "thimble/model_options.h"
#include "thimble/pixels.h"

namespace thimble {

class Frame;

struct ClassifierOptions {
  int top_k = 5;  ///< How many classes to give.
  /// The input size of a model with dynamic axes. With 0, its metadata's, or else 224.
  int input_width = 0;
  int input_height = 0;
};

/// Names the likeliest classes of a picture. Unless the model is Ultralytics' or is given a Preprocessing, ImageNet's
/// is assumed, with a warning. Threads, weights and failures are as for Detector.
class THIMBLE_API Classifier {
 public:
  /// Has the model's Precision, and its Resources for itself, and need not be outlived by it.
  explicit Classifier(const Model& model, const ClassifierOptions& options = {}, const ModelOptions& about_model = {});
  Classifier(Classifier&&) noexcept;
  Classifier& operator=(Classifier&&) noexcept;
  ~Classifier();

  /// The classes, best first, are valid until the next call.
  std::span<const ClassScore> classify(const PixelView& pixels);
  /// A JPEG, PNG, BMP, TIFF, WebP, HEIC or AVIF, decoded row by row and turned upright.
  std::span<const ClassScore> classify_file(const std::string& path);
  std::span<const ClassScore> classify_encoded(std::span<const std::byte> bytes);
  std::span<const ClassScore> classify_frame(const Frame& frame);

  /// From the ModelOptions; else the model's metadata; else the number.
  std::string label(int class_index) const;
  int class_count() const;
  /// What had to be assumed about the model, in the command's words. Show them to someone.
  std::span<const std::string> warnings() const;
  PlannedSize planned_size() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble
