#include "inspect/text_reader.h"

#include "base/error.h"
#include "inspect/metadata.h"
#include "media/unicode.h"

namespace thimble::inspect {
namespace {

// For a reader whose input has dynamic axes.
constexpr vision::Size kUsualCropSize{160, 48};
// Readers with slots have about one for each character; CTC needs twice as many steps.
constexpr std::size_t kMostSlots = 12;

// A reader of any width gets crops of the usual proportions.
std::optional<vision::Size> unstated_crop_size(const graph::Graph& graph) {
  if (graph.inputs.size() != 1 || stated_input_size(graph)) return std::nullopt;
  const graph::Shape& shape = graph.tensor(graph.inputs[0].tensor).shape;
  if (shape.rank() != 4 || shape[3] >= 0 || shape[2] > kMostInputSide) return std::nullopt;
  const int height = shape[2] > 0 ? static_cast<int>(shape[2]) : kUsualCropSize.height;
  return vision::Size{height * kUsualCropSize.width / kUsualCropSize.height, height};
}

void find_steps(TextReaderModel& model) {
  const std::size_t symbols = media::split_characters(model.alphabet).size();
  const graph::Tensor& output = model.specialised.tensor(model.specialised.outputs[0].tensor);
  std::vector<std::size_t> extents;
  for (const std::int64_t extent : output.shape) {
    if (extent != 1) extents.push_back(static_cast<std::size_t>(extent));
  }
  const bool is_flat = extents.size() == 1 && symbols > 0 && extents[0] % symbols == 0;
  const bool is_table = extents.size() == 2 && symbols > 0 && (extents[0] == symbols || extents[1] == symbols);
  if (output.shape_is_bound || output.type != DataType::float32 || !(is_flat || is_table)) {
    fail("the reader's output is {} {}, not a score for each of the alphabet's {} symbols at each step",
         graph::type_name(output.type), output.shape.to_string(), symbols);
  }
  model.has_symbols_first = is_table && extents[1] != symbols;
  model.steps = (is_flat ? extents[0] : extents[0] * extents[1]) / symbols;
}

std::optional<std::size_t> find_corner_shifts(const graph::Graph& graph) {
  for (std::size_t index = 1; index < graph.outputs.size(); ++index) {
    if (graph.outputs[index].name != "corner_shifts") continue;
    const graph::Tensor& shifts = graph.tensor(graph.outputs[index].tensor);
    if (shifts.shape_is_bound || shifts.type != DataType::float32 || shifts.shape.element_count() != 8)
      fail("the reader's corner_shifts are {}, not an x and a y for each of four corners", shifts.shape.to_string());
    return index;
  }
  return std::nullopt;
}

TextCoding own_coding(const graph::Graph& graph, std::size_t steps) {
  if (const std::string* name = graph.find_metadata("decoding")) return parse_text_coding(*name);
  return steps <= kMostSlots ? TextCoding::slots : TextCoding::ctc;
}

}  // namespace

TextCoding parse_text_coding(std::string_view name) {
  if (name != "slots" && name != "ctc") fail("the reader's decoding must be slots or ctc, not \"{}\"", name);
  return name == "ctc" ? TextCoding::ctc : TextCoding::slots;
}

TextReaderModel inspect_text_reader(const graph::Graph& graph, const TextReaderOptions& options) {
  TextReaderModel model{inspect_picture_model(graph, {.input_size = unstated_crop_size(graph)}, kUsualCropSize.width)};
  model.preprocessing.fit = vision::Fit::stretch;
  const std::string* named = options.alphabet.empty() ? graph.find_metadata("alphabet") : &options.alphabet;
  model.alphabet = named != nullptr ? *named : kUsualAlphabet;
  find_steps(model);
  model.coding = options.coding ? *options.coding : own_coding(graph, model.steps);
  // Libraries put CTC's blank first or last, and a wrong guess would shift every character.
  if (named == nullptr && model.coding == TextCoding::ctc)
    fail("the reader does not name its alphabet; give it, with _ in the place of CTC's blank");
  model.margin = stated_margin(graph).value_or(vision::Margin());
  const std::string_view levels = metadata_text(graph, "levels");
  if (!levels.empty() && levels != "stretch") fail("the reader's levels must be stretch or unset, not \"{}\"", levels);
  model.stretches_levels = !levels.empty();
  model.corner_shifts = find_corner_shifts(model.specialised);
  return model;
}

}  // namespace thimble::inspect
