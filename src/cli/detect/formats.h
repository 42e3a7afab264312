// The four ways in which `detect` prints. Each prints in pieces, so that thousands of boxes cost no more memory than a
// few.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "cli/common/batch.h"
#include "inspect/class_names.h"
#include "thimble/detection.h"
#include "vision/shapes.h"

namespace thimble::cli {

struct FramePlace {
  std::int64_t number = 0;
  double seconds = 0;  // Into a file; for a camera, since 1970.
  bool is_live = false;
  std::int64_t dropped = 0;
};

struct PictureResult {
  std::string_view source;
  std::string_view stem;  // Unique within the batch.
  vision::Size size;
  std::span<const Detection> detections;
  const vision::PredictedShapes& shapes;
  std::optional<FramePlace> frame;       // Unless it is a picture.
  std::span<const std::int64_t> tracks;  // With --track, an id or -1 for each detection.
};

// What a line of YOLO text holds besides a class and a box.
struct YoloFields {
  bool has_score = false;
  bool has_shape = false;  // Key points follow the box; corners or a mask's outline take its place.
};

class DetectionFormat {
 public:
  virtual ~DetectionFormat() = default;

  virtual void add(const PictureResult& result, Print print_text) = 0;
  virtual void finish(Print /*print_text*/) {}
};

std::unique_ptr<DetectionFormat> make_table_format(const inspect::ClassNames& names);
std::unique_ptr<DetectionFormat> make_jsonl_format(const inspect::ClassNames& names);
std::unique_ptr<DetectionFormat> make_coco_format(const inspect::ClassNames& names);
// With `names_sources`, a line "# SOURCE" comes before each picture's. A frame's ends in " frame N".
std::unique_ptr<DetectionFormat> make_yolo_format(YoloFields fields, bool names_sources);

}  // namespace thimble::cli
