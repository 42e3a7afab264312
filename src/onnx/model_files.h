// A model's own file and the files that hold its external data.
#pragma once

#include <string>
#include <vector>

#include "onnx/stored_constant.h"

namespace thimble::onnx {

class ModelFiles {
 public:
  explicit ModelFiles(FilePtr model) : model_(std::move(model)) {}

  const FilePtr& model() const { return model_; }

  // Opens a data file once, however many tensors it holds. `location` comes from the model, so it is refused if it
  // leads out of the model's folder, by its spelling or through a link.
  FilePtr open_external(const std::string& location);

 private:
  FilePtr model_;
  std::vector<FilePtr> external_;
};

}  // namespace thimble::onnx
