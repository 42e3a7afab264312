// What every model that takes a picture has in common. detector.h, classifier.h and text_reader.h each add to it.
//
// Inspecting reads only a few small constants and starts no threads, so it is the way to ask what a model is. Its
// answer is a value, from which a task is then made in one step.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "inspect/preprocessing.h"

namespace thimble::inspect {

struct PictureInput {
  graph::Shape declared_shape;
  DataType type = DataType::float32;
  vision::Size size;  // For a model that adapts to each picture, the largest.
  // Both sides are dynamic and the user has fixed neither. They can then be any multiples of this; otherwise it is 0.
  int free_stride = 0;

  // With a batch of one and three channels, where those are dynamic.
  graph::Shape shape_for(vision::Size target) const;
  // `graph` with just this input, at that size.
  graph::Graph specialise(const graph::Graph& graph, vision::Size target) const;
};

// Some detectors also take the picture's size or scale, by which they multiply their boxes, or a mask of its pixels.
// Those are set to 1, which leaves the boxes in fractions or in the input's pixels, and masks nothing.
enum class SideInputs { refused, allowed };

// Whether it takes a picture whose height and width are both fixed.
bool has_fixed_picture(const graph::Graph& graph);

// With both sides rounded up to multiples of `stride`. If that changes it, `warnings` says so.
vision::Size rounded_to_stride(vision::Size size, int stride, std::vector<std::string>& warnings);

// 1 if a 4-D input has its channels last, and otherwise 2.
int height_axis_of(const graph::Shape& shape);

struct PictureModel {
  PictureInput input;
  graph::Graph specialised;  // For `input.size`.
  Preprocessing preprocessing;
  // What had to be assumed. Every front end shows these.
  std::vector<std::string> warnings;
};

// Finds the input and specialises the graph, and leaves the preprocessing to the caller. `usual_side` is for a dynamic
// model whose metadata names no size. A size that the graph cannot take is rounded up to its stride. Throws unless the
// model takes one picture.
PictureModel inspect_picture_model(const graph::Graph& graph, const PictureOptions& options, int usual_side,
                                   SideInputs side_inputs = SideInputs::refused);

}  // namespace thimble::inspect
