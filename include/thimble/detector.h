#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "thimble/detection.h"
#include "thimble/export.h"
#include "thimble/model.h"
#include "thimble/model_options.h"
#include "thimble/pixels.h"
#include "thimble/shapes.h"

namespace thimble {

class Frame;

struct DetectorOptions {
  float confidence = 0.25F;  ///< A score must exceed it.
  float iou = 0.45F;         ///< A box goes if it overlaps a better one of its class by more than this.
  int max_detections = 300;
  std::vector<int> classes = {};  ///< The classes to report; all if empty.
  /// The input size. With 0, the model's own, or if its axes are dynamic, the smallest rectangle that fits each
  /// picture.
  int input_width = 0;
  int input_height = 0;
};

/// YOLOX-Nano, trained on COCO, in the user's cache. The first call downloads it there.
THIMBLE_API std::string default_model_path();

/// Finds objects with a YOLO or another small detector, whose head and preprocessing are recognised from its graph.
/// One thread at a time may use an object. Detectors made from one Model share its weights.
/// Failures throw Error, or BudgetError if the work cannot fit the budget; the detector stays usable after both.
class THIMBLE_API Detector {
 public:
  explicit Detector(const std::string& model_path, const DetectorOptions& options = {},
                    const Resources& resources = {});
  /// Has the model's Precision, and its Resources for itself, and need not be outlived by it.
  explicit Detector(const Model& model, const DetectorOptions& options = {});
  /// For a model that does not say all about itself.
  Detector(const Model& model, const DetectorOptions& options, const ModelOptions& about_model);
  Detector(Detector&&) noexcept;
  Detector& operator=(Detector&&) noexcept;
  ~Detector();

  /// The detections, best first, are valid until the next call. After the first picture, this allocates nothing
  /// unless the network's input size changes.
  std::span<const Detection> detect(const PixelView& pixels);
  /// A JPEG, PNG, BMP, TIFF, WebP, HEIC or AVIF, decoded row by row and turned upright.
  std::span<const Detection> detect_file(const std::string& path);
  std::span<const Detection> detect_encoded(std::span<const std::byte> bytes);
  /// From a Video, with no RGB copy.
  std::span<const Detection> detect_frame(const Frame& frame);
  /// Calls `take` with the index and the detections of each frame in turn. On a GPU they go as one batch.
  void detect_frames(std::span<const Frame> frames,
                     const std::function<void(std::size_t, std::span<const Detection>)>& take);

  /// What the model gives for the last picture's detection number `index`, besides its box. Each is empty if the model
  /// gives no such thing. They throw if there is no such detection.
  Mask mask(std::size_t index) const;
  std::vector<KeyPoint> key_points(std::size_t index) const;
  /// The four of a rotated box, which its Detection encloses. They can lie outside the picture.
  std::vector<Point> corners(std::size_t index) const;

  /// In place of those of the DetectorOptions, from the next picture on.
  void set_thresholds(float confidence, float iou);

  /// From the ModelOptions; else the model's metadata; else COCO's name if it has 80 classes; else the number.
  std::string label(int class_index) const;
  /// 0 for a model that chooses its own boxes and has no names.
  int class_count() const;
  /// What had to be assumed about the model, in the command's words. Show them to someone.
  std::span<const std::string> warnings() const;

  /// The plan for the last picture, or before the first, for the largest input. It throws as detecting would.
  PlannedSize planned_size() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble
