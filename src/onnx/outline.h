// What an ONNX file says besides its graph. Running a model needs none of it, but a copy should keep it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/file.h"

namespace thimble::onnx {

// A size, or the name of a dynamic axis, which may be empty.
using Dimension = std::variant<std::int64_t, std::string>;

struct Outline {
  std::int64_t ir_version = 0;
  std::int64_t opset = 0;
  std::string domain;
  std::int64_t model_version = 0;
  std::string description;
  std::string graph_name;
  std::map<std::string, std::vector<Dimension>> shapes;  // Of the inputs and outputs that declare one, by name.
  std::vector<std::string> external_files;               // Those that hold weights, relative to the model's folder.
};

// The file must have been imported, which is what checks it.
Outline read_outline(const InputFile& file);

}  // namespace thimble::onnx
