#include "thimble/classifier.h"

#include "api/conversions.h"
#include "api/states.h"
#include "base/error.h"
#include "tasks/classify.h"

namespace thimble {
namespace {

tasks::ClassifyOptions task_options(const ClassifierOptions& options, const ModelOptions& about_model) {
  if (options.top_k < 1) fail("top_k must be at least 1, not {}", options.top_k);
  api::require_no_head(about_model.head, "a classifier");
  return {static_cast<std::size_t>(options.top_k), api::labels_of(about_model),
          api::picture_options(about_model.preprocessing, options.input_width, options.input_height)};
}

}  // namespace

struct Classifier::State {
  State(const Model::State& model, tasks::ClassifyOptions options)
      : task(tasks::open_context(model.settings), model.network, std::move(options)) {}

  tasks::ClassifyTask task;
};

Classifier::Classifier(const Model& model, const ClassifierOptions& options, const ModelOptions& about_model)
    : state_(std::make_unique<State>(*model.state_, task_options(options, about_model))) {
  state_->task.prepare_if_size_is_known();
}

Classifier::Classifier(Classifier&&) noexcept = default;
Classifier& Classifier::operator=(Classifier&&) noexcept = default;
Classifier::~Classifier() = default;

std::span<const ClassScore> Classifier::classify(const PixelView& pixels) { return state_->task.classify(pixels); }

std::span<const ClassScore> Classifier::classify_file(const std::string& path) {
  return state_->task.classify(media::Picture(path));
}

std::span<const ClassScore> Classifier::classify_encoded(std::span<const std::byte> bytes) {
  return state_->task.classify(media::Picture(bytes));
}

std::span<const ClassScore> Classifier::classify_frame(const Frame& frame) {
  return state_->task.classify(*frame.state_->kept.decoded);
}

std::string Classifier::label(int class_index) const { return state_->task.names().name(class_index); }
int Classifier::class_count() const { return state_->task.names().count(); }
std::span<const std::string> Classifier::warnings() const { return state_->task.warnings(); }
PlannedSize Classifier::planned_size() const { return api::planned_size(state_->task); }

}  // namespace thimble
