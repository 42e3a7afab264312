#include "pipeline/plate_models.h"

#include "base/installation.h"

namespace thimble::pipeline {

std::string built_in_plate_detector() { return installed_file(kModelFolder, "plate-detector.onnx"); }
std::string built_in_plate_reader() { return installed_file(kModelFolder, "plate-reader.onnx"); }

}  // namespace thimble::pipeline
