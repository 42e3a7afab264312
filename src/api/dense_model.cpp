#include "thimble/dense_model.h"

#include "api/conversions.h"
#include "api/states.h"
#include "tasks/dense.h"

namespace thimble {

struct __attribute__((visibility("hidden"))) DenseModel::State {
  State(const Model::State& model, const tasks::DenseOptions& options)
      : task(tasks::open_context(model.settings), model.network, options) {}

  void map(const tasks::PictureSource& source, const TakeRow& take) {
    const auto [width, height] = task.result_size(source.size());
    DenseRow row{0, width, height, task.channels()};
    task.map(source, [&](std::span<const float> values) {
      row.values = values;
      take(row);
      ++row.y;
    });
  }

  tasks::DenseTask task;
};

DenseModel::DenseModel(const Model& model, const DenseOptions& options, const ModelOptions& about_model) {
  api::require_no_head(about_model.head, "a dense model");
  state_ = std::make_unique<State>(
      *model.state_,
      tasks::DenseOptions{options.output, options.kind,
                          api::picture_options(about_model.preprocessing, options.input_width, options.input_height)});
  state_->task.prepare_if_size_is_known();
}

DenseModel::DenseModel(DenseModel&&) noexcept = default;
DenseModel& DenseModel::operator=(DenseModel&&) noexcept = default;
DenseModel::~DenseModel() = default;

void DenseModel::map(const PixelView& pixels, const TakeRow& take) { state_->map(pixels, take); }

void DenseModel::map_file(const std::string& picture_path, const TakeRow& take) {
  state_->map(media::Picture(picture_path), take);
}

void DenseModel::save(const PixelView& pixels, const std::string& path) { state_->task.save(pixels, path); }

void DenseModel::save_file(const std::string& picture_path, const std::string& path) {
  state_->task.save(media::Picture(picture_path), path);
}

std::span<const std::string> DenseModel::warnings() const { return state_->task.warnings(); }

}  // namespace thimble
