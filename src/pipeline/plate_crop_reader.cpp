#include "pipeline/plate_crop_reader.h"

#include "base/error.h"

namespace thimble::pipeline {
namespace {

// For a reader whose input has dynamic axes.
constexpr vision::Size kUsualCropSize{160, 48};
// Readers with slots have about one for each character; CTC needs twice as many steps.
constexpr std::size_t kMostSlots = 12;

// "0.05, 0.12". Parsed by hand, as strtof() follows the caller's locale and from_chars() is large.
vision::Margin parse_margin(std::string_view text) {
  float fractions[2] = {};
  std::size_t count = 0;
  for (std::size_t at = text.find("0."); at != std::string_view::npos && count < 2; at = text.find("0.", at)) {
    float place = 1;
    for (at += 2; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at)
      fractions[count] += static_cast<float>(text[at] - '0') * (place /= 10);
    ++count;
  }
  if (count != 2) fail("the reader's margin must be two fractions, as in \"0.05, 0.12\", not \"{}\"", text);
  return {fractions[0], fractions[1]};
}

PictureOptions crop_options(const graph::Graph& graph, PictureOptions options) {
  options.fit = vision::Fit::stretch;
  if (options.input_size || graph.inputs.size() != 1 || graph.find_metadata("imgsz") != nullptr) return options;
  const graph::Shape& shape = graph.tensor(graph.inputs[0].tensor).shape;
  if (shape.rank() == 4 && shape[3] < 0) {
    const int height = shape[2] > 0 ? static_cast<int>(shape[2]) : kUsualCropSize.height;
    options.input_size = {height * kUsualCropSize.width / kUsualCropSize.height, height};
  }
  return options;
}

}  // namespace

vision::TextCoding parse_text_coding(std::string_view name) {
  if (name != "slots" && name != "ctc") fail("the reader's decoding must be slots or ctc, not \"{}\"", name);
  return name == "ctc" ? vision::TextCoding::ctc : vision::TextCoding::slots;
}

CropReader::CropReader(const NetworkPtr& network, const Settings& settings, const CropReaderOptions& options)
    : runner_(
          network, settings, crop_options(network->graph, options.picture), kUsualCropSize.width,
          [this, options](const graph::Graph& graph, const inspect::DenseHead*) { return examine(graph, options); }) {
  if (const std::string* margin = network->graph.find_metadata("margin")) margin_ = parse_margin(*margin);
}

PictureRunner::Purpose CropReader::examine(const graph::Graph& graph, const CropReaderOptions& options) {
  const std::string* named = options.alphabet.empty() ? graph.find_metadata("alphabet") : &options.alphabet;
  const std::string_view alphabet = named != nullptr ? *named : vision::TextDecoder::kUsualAlphabet;
  const std::size_t symbols = vision::split_characters(alphabet).size();

  const graph::Tensor& output = graph.tensor(graph.outputs[0].tensor);
  std::vector<std::size_t> extents;
  for (const std::int64_t extent : output.shape) {
    if (extent != 1) extents.push_back(static_cast<std::size_t>(extent));
  }
  const bool is_flat = extents.size() == 1 && symbols > 0 && extents[0] % symbols == 0;
  const bool is_table = extents.size() == 2 && (extents[0] == symbols || extents[1] == symbols);
  if (output.shape_is_bound || output.type != DataType::float32 || !(is_flat || is_table)) {
    fail("the reader's output is {} {}, not a score for each of the alphabet's {} symbols at each step",
         graph::type_name(output.type), output.shape.to_string(), symbols);
  }
  has_symbols_first_ = is_table && extents[1] != symbols;
  steps_ = (is_flat ? extents[0] : extents[0] * extents[1]) / symbols;

  vision::TextCoding coding = steps_ <= kMostSlots ? vision::TextCoding::slots : vision::TextCoding::ctc;
  if (const std::string* name = graph.find_metadata("decoding"); name != nullptr && !options.coding)
    coding = parse_text_coding(*name);
  // Libraries put CTC's blank first or last, and a wrong guess would shift every character.
  if (named == nullptr && options.coding.value_or(coding) == vision::TextCoding::ctc)
    fail("the reader does not name its alphabet; give it, with _ in the place of CTC's blank");
  decoder_.emplace(alphabet, options.coding.value_or(coding), options.pattern);
  return {};
}

std::size_t CropReader::buffer_bytes() const {
  return vision::LetterboxRows::memory_bytes(input_size().width) + 2 * steps_ * decoder_->symbols() * sizeof(float);
}

vision::PlateText CropReader::read(const PixelView& crop) {
  runner_.run(crop);
  const auto* values = static_cast<const float*>(runner_.session().executor().output(0).data);
  const std::size_t symbols = decoder_->symbols();
  scores_.resize(steps_ * symbols);
  for (std::size_t i = 0; i < scores_.size(); ++i)
    scores_[i] = values[has_symbols_first_ ? i % symbols * steps_ + i / symbols : i];
  return decoder_->decode(scores_);
}

}  // namespace thimble::pipeline
