#include "api/conversions.h"

#include "base/error.h"

namespace thimble::api {

tasks::Settings settings_of(const Resources& resources, Precision precision, Device device) {
  return {
      .budget_bytes = resources.budget_bytes, .threads = resources.threads, .precision = precision, .device = device};
}

inspect::PictureOptions picture_options(const Preprocessing& preprocessing, int input_width, int input_height) {
  inspect::PictureOptions options{.preset = preprocessing.preset,
                                  .fit = preprocessing.fit,
                                  .channels = preprocessing.channels,
                                  .mean = preprocessing.mean,
                                  .deviation = preprocessing.deviation,
                                  .crop_fraction = preprocessing.crop_fraction};
  if (input_width != 0 || input_height != 0) options.input_size = {input_width, input_height};
  return options;
}

inspect::Labels labels_of(const ModelOptions& options) {
  if (options.labels.empty()) return inspect::read_labels_file(options.labels_path);
  if (!options.labels_path.empty()) fail("give either labels or labels_path, not both");
  return {options.labels};
}

tasks::DetectOptions detect_options(const DetectorOptions& options, const ModelOptions& about_model) {
  if (options.max_detections < 1) fail("max_detections must be at least 1, not {}", options.max_detections);
  const HeadOptions& head = about_model.head;
  tasks::DetectOptions result{
      .confidence = options.confidence,
      .nms = {options.iou, static_cast<std::size_t>(options.max_detections), head.agnostic_nms},
      .multi_label = head.multi_label,
      .classes = options.classes,
      .labels = labels_of(about_model),
      .picture = picture_options(about_model.preprocessing, options.input_width, options.input_height),
      .tile_side = head.tile};
  result.head = inspect::parse_head_choice(head.layout);
  return result;
}

void require_no_head(const HeadOptions& head, std::string_view what) {
  if (!head.layout.empty() || head.multi_label || head.agnostic_nms || head.tile != 0)
    fail("{} has no head to give options for", what);
}

PlannedSize planned_size(tasks::PictureTask& task) {
  const vision::Size input = task.planned_input_size();
  const plan::Option& option = task.session().option();
  return {input.width, input.height, option.weight_bytes, option.arena_bytes};
}

Plate plate_of(const tasks::Sighting& view, const tasks::PlateText& reading) {
  return {reading.text, reading.confidence, view.score, view.box.x1, view.box.y1, view.box.x2, view.box.y2};
}

}  // namespace thimble::api
