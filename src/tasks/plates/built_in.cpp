#include "tasks/plates/built_in.h"

#include "base/installation.h"

namespace thimble::tasks {

std::string built_in_plate_detector() { return installed_file(kModelFolder, "plate-detector.onnx"); }
std::string built_in_plate_reader() { return installed_file(kModelFolder, "plate-reader.onnx"); }

}  // namespace thimble::tasks
