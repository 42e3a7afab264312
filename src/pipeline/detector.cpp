#include "thimble/detector.h"

#include "base/error.h"
#include "pipeline/model_state.h"
#include "pipeline/object_finder.h"

namespace thimble {
namespace {

pipeline::FinderOptions finder_options(const DetectorOptions& options) {
  if (options.max_detections < 1) fail("max_detections must be at least 1, not {}", options.max_detections);
  pipeline::FinderOptions result{.confidence = options.confidence,
                                 .nms = {options.iou, static_cast<std::size_t>(options.max_detections)},
                                 .classes = options.classes};
  if (options.input_width != 0 || options.input_height != 0)
    result.picture.input_size = {options.input_width, options.input_height};
  return result;
}

}  // namespace

struct Detector::State {
  State(const Model::State& model, const DetectorOptions& options)
      : finder(model.network, model.settings, finder_options(options)), labels(finder.labels()) {}

  pipeline::ObjectFinder finder;
  const std::vector<std::string> labels;
};

Detector::Detector(const std::string& model_path, const DetectorOptions& options, const Resources& resources)
    : Detector(Model(model_path, resources), options) {}

Detector::Detector(const Model& model, const DetectorOptions& options)
    : state_(std::make_unique<State>(*model.state_, options)) {
  // A budget that cannot work is refused here, unless the input size is still to be seen.
  if (!state_->finder.runner().adapts_to_pictures()) state_->finder.runner().prepare();
}

Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

std::span<const Detection> Detector::detect(const PixelView& pixels) { return state_->finder.find(pixels); }

std::span<const Detection> Detector::detect_file(const std::string& path) {
  return state_->finder.find(media::Picture(path));
}

std::span<const Detection> Detector::detect_encoded(std::span<const std::byte> bytes) {
  return state_->finder.find(media::Picture(bytes));
}

std::string Detector::label(int class_index) const {
  const bool is_named = class_index >= 0 && std::cmp_less(class_index, state_->labels.size());
  return is_named ? state_->labels[class_index] : std::to_string(class_index);
}

}  // namespace thimble
