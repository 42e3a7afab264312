#include "thimble/validate.h"

#include "api/conversions.h"
#include "api/states.h"
#include "base/error.h"
#include "tasks/validate/validate.h"

namespace thimble {

struct ModelAccess {
  static const model::NetworkPtr& network(const Model& model) { return model.state_->network; }
  static tasks::Context context(const Model& model) { return tasks::open_context(model.state_->settings); }
};

namespace {

tasks::DetectOptions task_options(const ValidationOptions& options, const ModelOptions& about_model) {
  return api::detect_options({options.confidence, options.iou, options.max_detections, options.classes,
                              options.input_width, options.input_height},
                             about_model);
}

auto progress_of(const ValidationOptions& options) {
  return [&options](std::size_t done, std::size_t total) {
    if (options.on_progress) options.on_progress(done, total);
  };
}

}  // namespace

Accuracy validate(const Model& model, const std::string& dataset_path, const ValidationOptions& options,
                  const ModelOptions& about_model) {
  return tasks::validate(ModelAccess::context(model), ModelAccess::network(model), task_options(options, about_model),
                         dataset_path, options.images_folder, progress_of(options));
}

Accuracy validate_against(const Model& model, const Model& other, const std::vector<std::string>& pictures,
                          const ValidationOptions& options, const ModelOptions& about_models) {
  if (!options.images_folder.empty()) fail("images_folder is only for a COCO data set");
  return tasks::measure_agreement(ModelAccess::context(model), ModelAccess::network(model), ModelAccess::network(other),
                                  task_options(options, about_models), pictures, progress_of(options));
}

}  // namespace thimble
