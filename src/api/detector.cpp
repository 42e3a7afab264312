#include "thimble/detector.h"

#include "api/conversions.h"
#include "api/states.h"

namespace thimble {

struct Detector::State {
  State(const Model::State& model, const tasks::DetectOptions& options)
      : task(tasks::Context(model.settings), model.network, options) {}

  tasks::DetectTask task;
};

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

std::span<const Detection> Detector::detect(const PixelView& pixels) { return state_->task.find(pixels); }

std::span<const Detection> Detector::detect_file(const std::string& path) {
  return state_->task.find(media::Picture(path));
}

std::span<const Detection> Detector::detect_encoded(std::span<const std::byte> bytes) {
  return state_->task.find(media::Picture(bytes));
}

std::span<const Detection> Detector::detect_frame(const Frame& frame) {
  return state_->task.find(*frame.state_->kept.decoded);
}

std::string Detector::label(int class_index) const { return state_->task.names().name(class_index); }
int Detector::class_count() const { return state_->task.names().count(); }
std::span<const std::string> Detector::warnings() const { return state_->task.warnings(); }
PlannedSize Detector::planned_size() const { return api::planned_size(state_->task); }

}  // namespace thimble
