// People point thimble at checkpoints, other engines' models and failed downloads. "Bad protobuf" would not help them.
#pragma once

#include <string_view>

#include "base/file.h"

namespace thimble::onnx {

// For a file that did not parse as ONNX: what it is and what to do, to follow "<path> is ". Empty if unrecognised.
std::string_view describe_foreign_file(const InputFile& file);

}  // namespace thimble::onnx
