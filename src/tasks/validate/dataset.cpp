#include "tasks/validate/dataset.h"

#include <unistd.h>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::tasks {
namespace {

Dataset read_either(const std::string& path, const std::string& images_folder, bool with_shapes) {
  const std::string extension = lower_case_extension(path);
  if (extension == "json") return read_coco_dataset(path, images_folder, with_shapes);
  if (extension != "yaml" && extension != "yml")
    fail("it is neither a COCO .json nor a YOLO .yaml; pictures without labels need --against");
  if (!images_folder.empty()) fail("a YOLO data set says where its pictures are, so --images is only for COCO's");
  return read_yolo_dataset(path, with_shapes);
}

}  // namespace

Dataset read_dataset(const std::string& path, const std::string& images_folder, bool with_shapes) {
  try {
    Dataset dataset = read_either(path, images_folder, with_shapes);
    dataset.name = path;
    if (dataset.pictures.empty()) fail("it has no pictures");
    // Leaving one out would change the score, and finding that out at its turn could take an hour.
    for (const LabelledPicture& picture : dataset.pictures) {
      if (access(picture.path.c_str(), R_OK) != 0) fail_with_errno("open", picture.path);
    }
    return dataset;
  } catch (const Error& error) {
    fail("the data set {}: {}", path, error.what());
  }
}

}  // namespace thimble::tasks
