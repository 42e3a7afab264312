// What a network that reads a line of text is: its alphabet, and how its output spells.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "inspect/picture_model.h"
#include "vision/crops.h"

namespace thimble::inspect {

enum class TextCoding {
  slots,  // A step for each character; the blank pads.
  ctc,    // A step for each column of the crop; repeats merge unless a blank is between them.
};

// From "slots" or "ctc".
TextCoding parse_text_coding(std::string_view name);

inline constexpr std::string_view kUsualAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_";

// Whatever is unset comes from the model's metadata, or else from the shape of its output.
struct TextReaderOptions {
  std::string alphabet;
  std::optional<TextCoding> coding;
};

// Its output is a score for each symbol of the alphabet at each step.
struct TextReaderModel : PictureModel {
  std::string alphabet;
  TextCoding coding = TextCoding::slots;
  std::size_t steps = 0;
  bool has_symbols_first = false;  // The output is [symbol][step].
  vision::Margin margin;
  bool stretches_levels = false;  // It was trained on crops of one contrast.
  // The output that says where the plate's corners really are: for each, x and y from where they were taken to be, in
  // the plane in which those make a unit square.
  std::optional<std::size_t> corner_shifts;
};

// Throws if the output is not such scores, or if the alphabet cannot be known.
TextReaderModel inspect_text_reader(const graph::Graph& graph, const TextReaderOptions& options);

}  // namespace thimble::inspect
