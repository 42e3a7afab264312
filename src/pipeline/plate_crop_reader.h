// The second network: from the crop of a plate to its text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/picture_runner.h"
#include "vision/crops.h"
#include "vision/plate_text.h"

namespace thimble::pipeline {

// Whatever is unset comes from the model's metadata, or else from the shape of its output.
struct CropReaderOptions {
  std::string alphabet;
  std::optional<vision::TextCoding> coding;
  vision::PlatePattern pattern;
  PictureOptions picture;
};

// From "slots" or "ctc".
vision::TextCoding parse_text_coding(std::string_view name);

class CropReader {
 public:
  // Checks the model. Its weights are loaded for the first crop.
  CropReader(const NetworkPtr& network, const Settings& settings, const CropReaderOptions& options);

  Session& session() { return runner_.session(); }
  vision::Size input_size() const { return runner_.input_size(); }
  vision::Margin margin() const { return margin_; }
  // What reading takes besides the session's plan.
  std::size_t buffer_bytes() const;

  vision::PlateText read(const PixelView& crop);

 private:
  PictureRunner::Purpose examine(const graph::Graph& graph, const CropReaderOptions& options);

  std::optional<vision::TextDecoder> decoder_;
  vision::Margin margin_;
  std::size_t steps_ = 0;
  bool has_symbols_first_ = false;
  std::vector<float> scores_;  // [step][symbol]
  PictureRunner runner_;       // Last, because making it calls examine().
};

}  // namespace thimble::pipeline
