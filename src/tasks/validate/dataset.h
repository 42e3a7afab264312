// Pictures with labelled boxes, from a COCO `.json` or a YOLO `data.yaml`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vision/average_precision.h"
#include "vision/letterbox.h"
#include "vision/shape_overlap.h"

namespace thimble::tasks {

struct LabelledPicture {
  std::string path;
  std::optional<vision::Size> stated_size;
  std::vector<vision::TrueBox> truth;  // Its classes are places among the data set's categories.
  std::vector<vision::TrueShape> shapes;
};

struct Dataset {
  std::string name;  // For messages.
  std::vector<std::string> categories;
  std::vector<LabelledPicture> pictures;
  bool boxes_are_fractions = false;  // Of the upright picture's width and height. Otherwise they are pixels.
};

// By the file's extension. `images_folder` is where a COCO file's pictures are; if empty, the usual places are tried.
// Throws, naming the file and the place, if a label is wrong or a picture is missing. Outlines and key points are most
// of a data set, and are kept only `with_shapes`.
Dataset read_dataset(const std::string& path, const std::string& images_folder = {}, bool with_shapes = false);

// The two formats. Their errors do not name `path`, and they do not look for every picture.
Dataset read_coco_dataset(const std::string& path, const std::string& images_folder, bool with_shapes);
Dataset read_yolo_dataset(const std::string& path, bool with_shapes);

// A YOLO label file's boxes, as fractions. A polygon gives the box around it, unless the lines have key points,
// each of `per_point` numbers. Polygons and key points go to `shapes`, if that is given.
std::vector<vision::TrueBox> parse_yolo_labels(std::string_view text, int classes, int per_point,
                                               std::vector<vision::TrueShape>* shapes = nullptr);

}  // namespace thimble::tasks
