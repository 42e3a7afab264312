#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace thimble {

/// How a picture becomes the network's input. Whatever is unset follows from the model, and each field overrides the
/// preset. docs/commands.md explains the values, under the command's options of the same names.
struct Preprocessing {
  std::string preset = {};    ///< "yolo", "yolox", "imagenet", "caffe" or "inception".
  std::string fit = {};       ///< "letterbox", "top-left", "stretch" or "crop".
  std::string channels = {};  ///< "rgb" or "bgr": the network's order, not the picture's.
  /// The network gets (sample - mean) / deviation. Give both for samples of 0 to 255, or both for samples of 0 to 1.
  std::optional<std::array<float, 3>> mean = {};
  std::optional<std::array<float, 3>> deviation = {};
  std::optional<double> crop_fraction = {};  ///< The share of the shorter side that a crop keeps.
};

/// How a detector's output is read.
struct HeadOptions {
  std::string layout = {};    ///< As `--head`: a name such as "yolov8", "output:NAME", or a .yaml file's path.
  bool multi_label = false;   ///< A box for each class above the confidence, not only for the best.
  bool agnostic_nms = false;  ///< A box suppresses those of other classes too.
  int tile = 0;               ///< If not 0, a larger picture is also looked at in overlapping tiles of so many pixels.
};

/// What a model's file does not say, or says wrongly.
struct ModelOptions {
  std::vector<std::string> labels = {};  ///< A name for each class.
  std::string labels_path = {};          ///< Or a file of them: one a line, or a data set's YAML.
  Preprocessing preprocessing = {};
  HeadOptions head = {};  ///< Only a Detector has one.
};

}  // namespace thimble
