// The second network of the plates task: from the crop of a plate to its text.
#pragma once

#include <vector>

#include "inspect/text_reader.h"
#include "tasks/picture_task.h"
#include "tasks/plates/text.h"

namespace thimble::tasks {

struct TextOptions : inspect::TextReaderOptions {
  PlatePattern pattern;
};

class TextTask final : public PictureTask {
 public:
  // Checks the model and the options. Nothing is loaded until it is prepared.
  TextTask(Context context, const model::NetworkPtr& network, const TextOptions& options);

  vision::Margin margin() const { return margin_; }

  PlateText read(const PixelView& crop);

 private:
  TextTask(Context context, const model::NetworkPtr& network, const PlatePattern& pattern,
           inspect::TextReaderModel model);

  TextDecoder decoder_;
  const vision::Margin margin_;
  const std::size_t steps_;
  const bool has_symbols_first_;
  std::vector<float> scores_;  // [step][symbol]
  budget::Claim reading_claim_;
};

}  // namespace thimble::tasks
