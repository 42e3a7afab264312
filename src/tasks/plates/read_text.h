// The second network of the plates task: from the crop of a plate to its text.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "inspect/text_reader.h"
#include "tasks/picture_task.h"
#include "tasks/plates/cutter.h"
#include "tasks/plates/text.h"

namespace thimble::tasks {

struct TextOptions : inspect::TextReaderOptions {
  PlatePattern pattern;
};

class TextTask final : public PictureTask {
 public:
  // Checks the model and the options. Nothing is loaded until it is prepared.
  TextTask(Context context, const model::NetworkPtr& network, const TextOptions& options);

  const CropStyle& crop_style() const { return crop_style_; }

  PlateText read(const PixelView& crop);
  // Of the last crop, as inspect::TextReaderModel describes them. Empty if the reader gives none.
  std::span<const float> corner_shifts() const;

 private:
  TextTask(Context context, const model::NetworkPtr& network, const PlatePattern& pattern,
           inspect::TextReaderModel model);

  TextDecoder decoder_;
  const CropStyle crop_style_;
  const std::optional<std::size_t> shifts_output_;
  const std::size_t steps_;
  const bool has_symbols_first_;
  std::vector<float> scores_;  // [step][symbol]
  budget::Claim reading_claim_;
};

}  // namespace thimble::tasks
