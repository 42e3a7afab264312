#include "tasks/dense.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "media/picture_writer.h"
#include "program/lower.h"

namespace thimble::tasks {
namespace {

using inspect::DenseKind;

constexpr int kMostClasses = 256;  // In a PNG of 8 bits.

DenseKind checked_kind(std::string_view name, const inspect::DenseOutput& output) {
  if (name.empty()) return output.kind;
  const auto* found = std::ranges::find(inspect::kDenseKindNames, name);
  if (found == inspect::kDenseKindNames.end()) fail("there is no kind \"{}\"; write classes, levels or picture", name);
  const auto kind = static_cast<DenseKind>(found - inspect::kDenseKindNames.begin());
  const bool fits = kind == DenseKind::classes
                        ? output.channels > 1 && output.channels <= kMostClasses
                        : output.channels == 1 || (kind == DenseKind::picture && output.channels == 3);
  if (!fits) fail("an output of {} channels cannot be shown as {}", output.channels, name);
  return kind;
}

class Resampling final : public engine::RowSink {
 public:
  Resampling(vision::MapResampler& resampler, vision::TakeRow take) : resampler_(resampler), take_(take) {}

  void take(int /*y*/, std::span<const float> row) override { resampler_.add(row, take_); }

 private:
  vision::MapResampler& resampler_;
  vision::TakeRow take_;
};

}  // namespace

DenseTask::DenseTask(Context context, const model::NetworkPtr& network, const DenseOptions& options)
    : DenseTask(std::move(context), network, options,
                inspect::inspect_dense_model(network->graph, options.picture, options.output)) {}

DenseTask::DenseTask(Context context, const model::NetworkPtr& network, const DenseOptions& options,
                     inspect::DenseModel model)
    : PictureTask(std::move(context), network, model),
      output_name_(options.output),
      output_(model.output),
      kind_(checked_kind(options.kind, output_)) {
  DenseTask::compile(input_size(), std::move(model.specialised));
}

void DenseTask::compile(vision::Size target, graph::Graph specialised) {
  const inspect::DenseOutput output = inspect::find_dense_output(specialised, output_name_);
  if (output.channels != output_.channels)
    fail("at {} x {} the model gives {} channels, not {}", target.width, target.height, output.channels, channels());
  specialised.outputs = {{specialised.tensor(output.tensor).name, output.tensor}};
  adopt(target, program::lower(std::move(specialised), nullptr,
                               {.picture = normalisation(),
                                .result = program::Boundary::Result::rows,
                                .rows_are_nhwc = output.has_channels_last}));
}

vision::Size DenseTask::result_size(vision::Size picture) const {
  const int times = std::max(output_.size.width / input_size().width, 1);
  return {checked_cast<int>(std::int64_t{picture.width} * times),
          checked_cast<int>(std::int64_t{picture.height} * times)};
}

// Saving holds a row of floats and one of samples besides the encoder.
std::size_t DenseTask::result_bytes(vision::Size source) const {
  const int width = result_size(source).width;
  return vision::MapResampler::memory_bytes(output_.size.width, width, channels()) + (sizeof(float) + 3) * width +
         media::writing_bytes(media::PictureFormat::png, width);
}

void DenseTask::map(const PictureSource& source, vision::TakeRow take) {
  prepare(source);
  const conv::View& rows = std::get<program::ToSink>(session().executable().program().stages.back().operation).input;
  vision::MapResampler resampler({rows.width, rows.height}, channels(),
                                 letterbox_for(source.size(), source.pixel_aspect), result_size(source.size()));
  Resampling sink(resampler, take);
  run(source, {.rows = &sink});
}

}  // namespace thimble::tasks
