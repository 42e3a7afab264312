#include "thimble/detector.h"

#include "api/conversions.h"
#include "api/states.h"
#include "base/error.h"
#include "tasks/default_model.h"

namespace thimble {

struct __attribute__((visibility("hidden"))) Detector::State {
  State(const Model::State& model, const tasks::DetectOptions& options)
      : task(tasks::open_context(model.settings), model.network, options) {}

  std::span<const Detection> find(const tasks::PictureSource& source) { return task.find(source, confidence, iou); }

  const vision::PredictedShapes& shapes_with(std::size_t index) const {
    const std::size_t count = task.shapes().object_count();
    if (index >= count) fail("there is no detection {}: the last picture has {}", index, count);
    return task.shapes();
  }

  tasks::DetectTask task;
  std::optional<float> confidence;
  std::optional<float> iou;
};

std::string default_model_path() {
  return tasks::default_model_path([](std::string_view /*note*/) {});
}

Detector::Detector(const std::string& model_path, const DetectorOptions& options, const Resources& resources)
    : Detector(Model(model_path, resources), options) {}

Detector::Detector(const Model& model, const DetectorOptions& options) : Detector(model, options, ModelOptions()) {}

Detector::Detector(const Model& model, const DetectorOptions& options, const ModelOptions& about_model)
    : state_(std::make_unique<State>(*model.state_, api::detect_options(options, about_model))) {
  state_->task.prepare_if_size_is_known();
}

Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

std::span<const Detection> Detector::detect(const PixelView& pixels) { return state_->find(pixels); }

std::span<const Detection> Detector::detect_file(const std::string& path) { return state_->find(media::Picture(path)); }

std::span<const Detection> Detector::detect_encoded(std::span<const std::byte> bytes) {
  return state_->find(media::Picture(bytes));
}

std::span<const Detection> Detector::detect_frame(const Frame& frame) {
  return state_->find(*frame.state_->kept.decoded);
}

void Detector::detect_frames(std::span<const Frame> frames,
                             const std::function<void(std::size_t, std::span<const Detection>)>& take) {
  std::vector<tasks::PictureSource> sources;
  sources.reserve(frames.size());
  for (const Frame& frame : frames) sources.emplace_back(*frame.state_->kept.decoded);
  state_->task.run_in_batches(sources, [&](std::size_t index) { take(index, state_->find(sources[index])); });
}

Mask Detector::mask(std::size_t index) const { return state_->shapes_with(index).stored_mask(index); }
std::vector<KeyPoint> Detector::key_points(std::size_t index) const {
  return state_->shapes_with(index).key_points(index);
}

std::vector<Point> Detector::corners(std::size_t index) const {
  const vision::PredictedShapes& shapes = state_->shapes_with(index);
  if (shapes.kind() != vision::Shapes::Kind::angle) return {};
  const std::array<Point, 4> corners = shapes.corners(index);
  return {corners.begin(), corners.end()};
}

void Detector::set_thresholds(float confidence, float iou) {
  tasks::require_thresholds(confidence, iou);
  state_->confidence = confidence;
  state_->iou = iou;
}

std::string Detector::label(int class_index) const { return state_->task.names().name(class_index); }
int Detector::class_count() const { return state_->task.names().count(); }
std::span<const std::string> Detector::warnings() const { return state_->task.warnings(); }
PlannedSize Detector::planned_size() const { return api::planned_size(state_->task); }

}  // namespace thimble
