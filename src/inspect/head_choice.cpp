#include "inspect/head_choice.h"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "inspect/metadata.h"
#include "media/unicode.h"
#include "media/yaml_settings.h"

namespace thimble::inspect {
namespace {

using media::Setting;

constexpr std::size_t kMostDescriptionBytes = 65536;
constexpr std::string_view kOutputPrefix = "output:";

// BoxForm's first three, and then in the order of BoxCoding.
constexpr std::string_view kCodings[] = {"corners", "centres",   "top-left", "yolov5",
                                         "yolox",   "distances", "darknet",  "priors"};
constexpr std::size_t kDecodedCodings = 3;
constexpr std::string_view kOrders[] = {"xy", "yx"};
constexpr std::string_view kUnits[] = {"pixels", "fractions"};
constexpr std::string_view kActivations[] = {"none", "sigmoid", "softmax"};  // In the order of ScoreForm.
constexpr std::string_view kBackgrounds[] = {"none", "first", "last"};

FieldChoice parse_fields(const Setting& setting) {
  const std::string& text = setting.text();
  const std::size_t open = text.ends_with(']') ? text.rfind('[') : std::string::npos;
  FieldChoice choice{.outputs = text.substr(0, open), .is_sliced = open != std::string::npos};
  if (!choice.is_sliced) return choice;
  std::string slice = text.substr(open + 1, text.size() - open - 2);
  std::erase(slice, ' ');
  choice.comes_before_rows = slice.ends_with(",:");
  if (choice.comes_before_rows) slice.resize(slice.size() - 2);
  const auto number = [&](std::string_view digits) -> std::optional<int> {
    short value = 0;
    if (digits.empty()) return std::nullopt;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (end != digits.end() || error != std::errc())
      setting.refuse("must be as in output0[0:4], output0[4] or output0[5:, :]");
    return value;
  };
  const std::size_t colon = slice.find(':');
  choice.first = number(std::string_view(slice).substr(0, colon)).value_or(0);
  if (colon != std::string::npos) {
    choice.end = number(std::string_view(slice).substr(colon + 1));
  } else if (choice.first != -1) {
    choice.end = choice.first + 1;
  }
  return choice;
}

HeadDescription parse_description(const Setting& root) {
  HeadDescription head;
  for (const std::string_view key : {"boxes", "scores", "coding"}) {
    if (root.find(key) == nullptr) fail("`{}` is missing; a description of a head needs boxes, scores and coding", key);
  }
  for (const Setting& item : root.items) {
    if (item.key == "boxes") head.boxes = parse_fields(item);
    if (item.key == "objectness") head.objectness = parse_fields(item);
    if (item.key == "scores") head.scores = parse_fields(item);
    if (item.key == "class") head.class_index = parse_fields(item);
    if (item.key == "key_points") head.key_points = parse_fields(item);
    if (item.key == "order") head.y_first = item.choice(kOrders) == 1;
    if (item.key == "units") head.in_fractions = item.choice(kUnits) == 1;
    if (item.key == "activation") head.score_form = static_cast<ScoreForm>(item.choice(kActivations));
    if (item.key == "background") head.background = static_cast<Background>(item.choice(kBackgrounds));
    if (item.key == "suppress") head.needs_suppression = item.flag();
    if (item.key == "point_fields") head.point_fields = item.whole_number(2, 3);
    if (item.key == "point_gain") head.point_gain = static_cast<float>(item.number(0, 100));
    if (item.key == "cell_offset") head.cell_offset = static_cast<float>(item.number(0, 1));
  }
  const std::size_t coding = root.find("coding")->choice(kCodings);
  if (coding < kDecodedCodings) {
    head.form = static_cast<BoxForm>(coding);
  } else {
    head.coding = static_cast<BoxCoding>(coding - kDecodedCodings);
  }
  for (const Setting& item : root.items) {
    const bool is_for_decoded =
        item.key == "class" || item.key == "order" || item.key == "units" || item.key == "suppress";
    const bool is_for_logits = item.key == "point_gain" || item.key == "cell_offset" || item.key == "anchors";
    if (head.coding ? is_for_decoded : is_for_logits)
      item.refuse(format("has no meaning with `coding: {}`", kCodings[coding]));
  }
  return head;
}

ChannelValues channel_values(const Setting& setting) {
  const std::vector<double> values = setting.numbers(-1e6, 1e6);
  if (values.size() != 1 && values.size() != 3) setting.refuse("must be one number or three");
  return {static_cast<float>(values.front()), static_cast<float>(values[values.size() / 2]),
          static_cast<float>(values.back())};
}

void read_choice(const Setting& root, HeadChoice& choice) {
  root.require_keys(
      "boxes scores coding objectness class key_points order units activation background suppress point_fields "
      "point_gain cell_offset anchors output preprocess fit channels mean std");
  if (root.items.empty()) fail("it is empty");
  bool describes_fields = false;
  for (const Setting& item : root.items) {
    if (item.key == "output") {
      choice.output = item.text();
    } else if (item.key == "anchors") {
      for (const double side : item.numbers(1e-3, kMostInputSide)) choice.anchors.push_back(static_cast<float>(side));
    } else if (item.key == "preprocess") {
      choice.picture.preset = kPresetNames[item.choice(kPresetNames)];
    } else if (item.key == "fit") {
      choice.picture.fit = kFitNames[item.choice(kFitNames)];
    } else if (item.key == "channels") {
      choice.picture.channels = kChannelOrders[item.choice(kChannelOrders)];
    } else if (item.key == "mean" || item.key == "std") {
      (item.key == "mean" ? choice.picture.mean : choice.picture.deviation) = channel_values(item);
    } else {
      describes_fields = true;
    }
  }
  if (describes_fields) choice.description = parse_description(root);
}

}  // namespace

bool FieldChoice::matches(const std::string& name) const {
  return outputs.empty() || outputs == name || fnmatch(outputs.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

HeadChoice parse_head_description(std::string_view yaml, std::string origin) {
  HeadChoice choice;
  choice.origin = std::move(origin);
  try {
    if (yaml.size() > kMostDescriptionBytes) fail("it is longer than {} bytes", kMostDescriptionBytes);
    read_choice(media::parse_settings(media::decode_text(yaml)), choice);
  } catch (const Error& error) {
    fail("{}: {}", choice.origin, error.what());
  }
  return choice;
}

HeadChoice parse_head_choice(std::string_view text) {
  HeadChoice choice;
  const std::string extension = lower_case_extension(text);
  if (text.starts_with(kOutputPrefix) && text.size() > kOutputPrefix.size()) {
    choice.output = text.substr(kOutputPrefix.size());
  } else if (extension == "yaml" || extension == "yml") {
    const std::string path(text);
    choice = parse_head_description(read_text_file(path, kMostDescriptionBytes), path);
  } else if (!text.empty()) {
    choice.kind = head_named(text);
    if (!choice.kind)
      fail("there is no head named \"{}\"; write one of {}, or output:NAME, or a .yaml file", text, list_of_heads());
  }
  return choice;
}

}  // namespace thimble::inspect
