#include "cli/model_options.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "cli/comma_list.h"
#include "media/python_literal.h"
#include "pipeline/classifier.h"

namespace thimble::cli {
namespace {

using vision::Fit;

constexpr int kMaxInputSide = 32768;

vision::Size parse_input_size(std::string_view text) {
  const std::vector<std::string_view> sides = split_list(text, "xX,");
  if (sides.size() > 2) fail("write one side, or the height and width as in 384x640");
  const auto side = [](std::string_view digits) {
    const auto pixels = static_cast<int>(media::parse_count(digits, kMaxInputSide, "a side"));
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

pipeline::Preprocessing preset(std::string_view name) {
  if (name == "imagenet") return pipeline::kImageNetPreprocessing;
  if (name == "caffe") return {Fit::stretch, true, {104, 117, 123}, {1, 1, 1}};
  if (name == "inception") return {Fit::crop, false, {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}};
  if (name == "yolox") return {Fit::top_left, true, {0, 0, 0}, {1, 1, 1}};
  return {};
}

Fit parse_fit(std::string_view name) {
  if (name == "top-left") return Fit::top_left;
  if (name == "stretch") return Fit::stretch;
  return name == "crop" ? Fit::crop : Fit::centre;
}

void add_threads_and_budget(Command& command, pipeline::Settings& settings) {
  settings.whole_process = true;
  command.option("--threads", "N", settings.threads, "Threads to compute with")
      .range(1, ThreadPool::kMaxThreads)
      .shown_default("the cores allowed");
  const auto set_budget = [&settings](std::string_view text) {
    settings.budget_bytes = std::min<std::uint64_t>(parse_byte_size(text), SIZE_MAX);
    if (settings.budget_bytes == 0) fail("nothing runs in 0 bytes");
  };
  command.custom("--budget", "SIZE", set_budget, "The most that the whole process may hold, such as 16M");
}

DeviceChoice parse_device(std::string_view name) {
  if (name == "cpu") return DeviceChoice::cpu;
  if (name == "auto") return DeviceChoice::any;
  if (name != "cuda") fail("write cpu, cuda or auto; CUDA_VISIBLE_DEVICES chooses among GPUs");
  return DeviceChoice::cuda;
}

}  // namespace

void add_resource_options(Command& command, pipeline::Settings& settings) {
  add_threads_and_budget(command, settings);
  const auto check_device = [](std::string_view name) {
    if (parse_device(name) == DeviceChoice::cuda) fail("only detect and plates can use a GPU");
  };
  command.custom("--device", "NAME", check_device, "Where to compute: cpu or auto");
}

void add_resource_options(Command& command, pipeline::Settings& settings, DeviceChoice& device) {
  add_threads_and_budget(command, settings);
  command.custom(
      "--device", "NAME", [&device](std::string_view name) { device = parse_device(name); },
      "Where to compute: cpu, cuda or auto. With cuda, --budget bounds the GPU's arena");
}

void add_input_size_option(Command& command, std::optional<vision::Size>& size) {
  command.custom(
      "--imgsz", "HxW", [&size](std::string_view text) { size = parse_input_size(text); },
      "The input size of a model with dynamic axes, such as 640 or 384x640");
}

void add_head_option(Command& command, std::optional<inspect::HeadKind>& head) {
  command.custom(
      "--head", "KIND", [&head](std::string_view name) { head = inspect::parse_head_kind(name); },
      "How to read the output, if it is not recognised");
}

void PictureFlags::add_to(Command& command) {
  add_input_size_option(command, input_size_);
  command.choice("--preprocess", preset_, {"yolo", "yolox", "imagenet", "caffe", "inception"},
                 "Fit, channel order, mean and deviation in one word");
  command.choice("--fit", fit_, {"letterbox", "top-left", "stretch", "crop"}, "How a picture is fitted to the input");
  command.option("--crop-fraction", "F", crop_fraction_, "The share of the shorter side that a crop keeps")
      .range(0.01, 1);
  command.choice("--channels", channel_order_, {"rgb", "bgr"}, "The network's channel order");
  command.custom(
      "--mean", "A,B,C", [this](std::string_view text) { mean_ = parse_channels(text); },
      "Subtracted from the samples, as 104,117,123 or 0.485,0.456,0.406");
  const auto set_deviation = [this](std::string_view text) {
    deviation_ = parse_channels(text);
    if (std::ranges::min(*deviation_) <= 0) fail("a deviation must be above 0");
  };
  command.custom("--std", "A,B,C", set_deviation, "What they are then divided by, in the same units");
}

pipeline::PictureOptions PictureFlags::resolve() const {
  pipeline::PictureOptions options{.input_size = input_size_};
  if (!preset_.empty()) {
    const pipeline::Preprocessing all = preset(preset_);
    options = {input_size_, all.fit, all.bgr, all.mean, all.deviation};
  }
  if (!fit_.empty()) options.fit = parse_fit(fit_);
  if (!channel_order_.empty()) options.bgr = channel_order_ == "bgr";
  if (crop_fraction_) options.crop_fraction = *crop_fraction_;
  if (mean_ || deviation_) apply_mean_and_deviation(options);
  return options;
}

// Model cards give these either for samples of 0 to 255 or for samples of 0 to 1, and people copy them as they stand.
void PictureFlags::apply_mean_and_deviation(pipeline::PictureOptions& options) const {
  Channels mean = mean_.value_or(Channels{0, 0, 0});
  Channels deviation = deviation_.value_or(Channels{1, 1, 1});
  const bool are_small = std::ranges::max(mean) <= 1 && std::ranges::max(deviation) <= 1;
  if (are_small && (std::ranges::max(mean) > 0 || std::ranges::min(deviation) < 1)) {
    for (float& value : mean) value *= 255;
    for (float& value : deviation) value *= 255;
  }
  options.mean = mean;
  options.deviation = deviation;
}

}  // namespace thimble::cli
