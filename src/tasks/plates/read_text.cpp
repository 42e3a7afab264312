#include "tasks/plates/read_text.h"

#include <utility>

namespace thimble::tasks {

TextTask::TextTask(Context context, const model::NetworkPtr& network, const TextOptions& options)
    : TextTask(std::move(context), network, options.pattern, inspect::inspect_text_reader(network->graph, options)) {}

TextTask::TextTask(Context context, const model::NetworkPtr& network, const PlatePattern& pattern,
                   inspect::TextReaderModel model)
    : PictureTask(std::move(context), network, model),
      decoder_(model.alphabet, model.coding, pattern),
      crop_style_{input_size(), model.margin, model.stretches_levels, model.corner_shifts.has_value()},
      shifts_output_(model.corner_shifts),
      steps_(model.steps),
      has_symbols_first_(model.has_symbols_first),
      reading_claim_(ledger(), "plates", budget::Hold::standing) {
  // The rows that fit a crop stay while the next picture is decoded. The decoder has a copy of the scores.
  reading_claim_.resize(vision::LetterboxRows::memory_bytes(input_size().width) +
                        2 * steps_ * decoder_.symbols() * sizeof(float));
  session().yield_device_to_others();
  PictureTask::compile(input_size(), std::move(model.specialised));
}

PlateText TextTask::read(const PixelView& crop) {
  prepare(crop);
  run(crop);
  const float* values = output(0);
  const std::size_t symbols = decoder_.symbols();
  scores_.resize(steps_ * symbols);
  for (std::size_t i = 0; i < scores_.size(); ++i)
    scores_[i] = values[has_symbols_first_ ? i % symbols * steps_ + i / symbols : i];
  return decoder_.decode(scores_);
}

std::span<const float> TextTask::corner_shifts() const {
  if (!shifts_output_) return {};
  return {output(*shifts_output_), 2 * std::tuple_size_v<vision::Quad>};
}

}  // namespace thimble::tasks
