// Small YOLO-shaped detectors whose answers are known by construction. Link the library `test_yolo_model`.
//
// Level 0 (stride 8) fires on a cell that is pure red, level 1 (16) on green and level 2 (32) on blue. The box is
// the cell, and the class is the level modulo the number of classes. Grey gives scores below 1e-6.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"
#include "thimble/pixels.h"
#include "vision/candidates.h"

namespace thimble::testing {

enum class YoloFamily { yolov5, yolov5_raw, yolov7_nms, yolov8, yolov10, yolox, yolox_decoded };

inline constexpr YoloFamily kYoloFamilies[] = {YoloFamily::yolov5,       YoloFamily::yolov5_raw, YoloFamily::yolov7_nms,
                                               YoloFamily::yolov8,       YoloFamily::yolov10,    YoloFamily::yolox,
                                               YoloFamily::yolox_decoded};

struct YoloSpec {
  YoloFamily family = YoloFamily::yolov5;
  int width = 128;  // Both are multiples of 32, at least 64.
  int height = 96;
  int classes = 3;  // Named "class0", "class1" and so on in the metadata.
};

// It has a static input named "images". write_onnx() makes a file of it.
graph::Graph make_yolo_model(const YoloSpec& spec);

// A picture of the model's input size, with one object for each level.
struct YoloScene {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> rgb;
  std::vector<vision::Candidate> objects;  // Best first. `prediction` is not filled in.

  PixelView view() const { return {rgb.data(), width, height}; }
};

YoloScene make_yolo_scene(const YoloSpec& spec);

// The scene as the model's NCHW input, with its family's channel order and range.
std::vector<float> yolo_input(const YoloSpec& spec, const YoloScene& scene);

}  // namespace thimble::testing
