// The float model that is to be quantised, and what it is.
#pragma once

#include <optional>
#include <string>

#include "inspect/picture_model.h"
#include "model/network.h"
#include "onnx/outline.h"
#include "tasks/detect.h"

namespace thimble::tasks::quantizer {

struct Subject {
  const graph::Graph& graph() const { return network->graph; }
  // At the one size at which it is calibrated. Tensors have the same ids as in graph().
  const graph::Graph& shapes() const { return picture.specialised; }

  model::NetworkPtr network;
  onnx::Outline outline;  // It has a shape for every input and output.
  inspect::PictureModel picture;
  std::optional<DetectOptions> detector;  // If it is one: the options for pictures that are already fitted.
};

// Throws unless the file is a float ONNX model that takes a picture.
Subject load_subject(const std::string& path, inspect::PictureOptions options, const inspect::HeadChoice& head);

}  // namespace thimble::tasks::quantizer
