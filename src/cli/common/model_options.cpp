#include "cli/common/model_options.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "cli/args/comma_list.h"
#include "inspect/metadata.h"
#include "media/python_literal.h"
#include "tasks/default_model.h"

namespace thimble::cli {
namespace {

vision::Size parse_input_size(std::string_view text) {
  const std::vector<std::string_view> sides = split_list(text, "xX,");
  if (sides.size() > 2) fail("write one side, or the height and width as in 384x640");
  const auto side = [](std::string_view digits) {
    const auto pixels = static_cast<int>(media::parse_count(digits, inspect::kMostInputSide, "a side"));
    if (pixels == 0) fail("a side cannot be 0");
    return pixels;
  };
  return {.width = side(sides.back()), .height = side(sides.front())};
}

std::array<float, 3> parse_channels(std::string_view text) {
  const std::vector<std::string_view> items = split_list(text);
  if (items.size() != 1 && items.size() != 3) fail("write one number, or three with commas between");
  std::array<float, 3> values{};
  for (std::size_t c = 0; c < values.size(); ++c) {
    const std::string item(items[c % items.size()]);
    char* end = nullptr;
    values[c] = std::strtof(item.c_str(), &end);
    if (item.empty() || *end != '\0' || !std::isfinite(values[c])) fail("\"{}\" is not a number", item);
  }
  return values;
}

void add_settings_options(Command& command, tasks::Settings& settings) {
  settings.scope = budget::Scope::process;
  command.option("--threads", "N", settings.threads, "Threads to compute with")
      .range(1, ThreadPool::kMaxThreads)
      .shown_default("the cores allowed");
  const auto set_budget = [&settings](std::string_view text) {
    settings.budget_bytes = std::min<std::uint64_t>(parse_byte_size(text), SIZE_MAX);
    if (settings.budget_bytes == 0) fail("nothing runs in 0 bytes");
  };
  command.custom("--budget", "SIZE", set_budget, "The most that the whole process may hold, such as 16M");
  add_precision_option(command, settings.precision);
}

Device parse_device(std::string_view name) {
  if (name == "cpu") return Device::cpu;
  if (name == "auto") return Device::any;
  if (name != "cuda") fail("write cpu, cuda or auto; CUDA_VISIBLE_DEVICES chooses among GPUs");
  return Device::cuda;
}

}  // namespace

std::string_view name_of(Precision precision) { return precision == Precision::half ? "half" : "full"; }

void add_precision_option(Command& command, Precision& precision) {
  const auto set_precision = [&precision](std::string_view name) {
    precision = name == name_of(Precision::half) ? Precision::half : Precision::full;
    if (name != name_of(precision)) fail("write full or half; for int8, give a quantised model");
  };
  command.custom("--precision", "full|half", set_precision, "Float layers in float32, or in the best 16-bit form")
      .shown_default("full");
}

void add_resource_options(Command& command, tasks::Settings& settings) {
  const OptionGroup group(command, "memory and speed");
  add_settings_options(command, settings);
  command.custom(
      "--device", "NAME", [&settings](std::string_view name) { settings.device = parse_device(name); },
      "Where to compute: cpu, cuda or auto. With cuda, --budget bounds the GPU's memory instead");
}

void add_input_size_option(Command& command, std::optional<vision::Size>& size) {
  command.custom(
      "--imgsz", "HxW", [&size](std::string_view text) { size = parse_input_size(text); },
      "The network's input size, such as 640 or 384x640");
}

void add_head_option(Command& command, inspect::HeadChoice& head) {
  const OptionGroup group(command, "a model that does not say all");
  command.custom(
      "--head", "KIND", [&head](std::string_view name) { head = inspect::parse_head_choice(name); },
      "How to read the outputs: a layout's name, output:NAME or a .yaml file");
}

void add_picture_options(Command& command, inspect::PictureOptions& options) {
  const OptionGroup group(command, "a model that does not say all");
  add_input_size_option(command, options.input_size);
  command.choice("--preprocess", options.preset, choices_of(inspect::kPresetNames),
                 "Fit, channel order, mean and deviation in one word");
  command.choice("--fit", options.fit, choices_of(inspect::kFitNames), "How a picture is fitted to the input");
  command.option("--crop-fraction", "F", options.crop_fraction, "The share of the shorter side that a crop keeps")
      .range(inspect::kLeastCropFraction, 1);
  command.choice("--channels", options.channels, choices_of(inspect::kChannelOrders), "The network's channel order");
  command.custom(
      "--mean", "A,B,C", [&options](std::string_view text) { options.mean = parse_channels(text); },
      "Subtracted from the samples, as 104,117,123 or 0.485,0.456,0.406");
  const auto set_deviation = [&options](std::string_view text) {
    options.deviation = parse_channels(text);
    if (std::ranges::min(*options.deviation) <= 0) fail("a deviation must be above 0");
  };
  command.custom("--std", "A,B,C", set_deviation, "What they are then divided by, in the same units");
}

void add_labels_option(Command& command, std::string& path) {
  const OptionGroup group(command, "a model that does not say all");
  command.option("--labels", "FILE", path, "Class names: one a line, or a dataset's YAML").shown_default("the model's");
}

void add_classes_option(Command& command, tasks::DetectOptions& options) {
  const auto add = [&options](std::string_view list) {
    for (const std::string_view word : split_list(list)) {
      int number = -1;
      if (std::from_chars(word.begin(), word.end(), number).ptr == word.end() && number >= 0) {
        options.classes.push_back(number);
      } else {
        options.class_names.emplace_back(word);
      }
    }
  };
  command.custom("--classes", "LIST", add, "Only these, by number or name: 0,2 or person,car");
}

void add_selection_options(Command& command, tasks::DetectOptions& options) {
  const OptionGroup group(command, "choosing boxes");
  command.option("--conf", "SCORE", options.confidence, "Keep boxes that score above this").range(0, 1);
  command.option("--iou", "OVERLAP", options.nms.iou_threshold, "Drop a box that overlaps a better one by more")
      .range(0, 1);
  command.option("--max-det", "N", options.nms.max_detections, "The most boxes in a picture").range(1, 1e6);
  add_classes_option(command, options);
  command.flag("--agnostic-nms", options.nms.across_classes, "Let a box suppress those of other classes too");
  command.flag("--multi-label", options.multi_label, "A box for each class above --conf, not only for the best");
}

void add_tile_option(Command& command, int& side) {
  const OptionGroup group(command, "choosing boxes");
  command.option("--tile", "SIZE", side, "Find small objects: also look at overlapping tiles of this many pixels")
      .range(vision::kLeastTileSide, inspect::kMostInputSide)
      .shown_default("none");
}

std::string detector_path(const std::optional<std::string>& named) {
  return named ? *named : tasks::default_model_path([](std::string_view note) { print_note(note); }, " with -m");
}

int blaming_classes(FunctionRef<int()> work) {
  try {
    return work();
  } catch (const inspect::UnknownClass& error) {
    throw UsageError(format("--classes: {}", error.what()));
  }
}

void print_warnings(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) print_warning(warning);
}

}  // namespace thimble::cli
