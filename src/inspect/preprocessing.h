// How a picture becomes a network's input: what the model's family expects, and what the user says instead.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "vision/letterbox.h"

namespace thimble::inspect {

using ChannelValues = std::array<float, 3>;

// The network gets (sample - mean) / deviation, with samples from 0 to 255 and both in its own channel order.
// A uint8 input always gets the samples as they are. The defaults are YOLO's.
struct Preprocessing {
  vision::Fit fit = vision::Fit::centre;
  bool bgr = false;
  ChannelValues mean{0, 0, 0};
  ChannelValues deviation{255, 255, 255};
  double crop_fraction = vision::kDefaultCropFraction;
  std::uint8_t fill = vision::Letterbox().fill;
};

inline constexpr std::array<std::string_view, 5> kPresetNames{"yolo", "yolox", "imagenet", "caffe", "inception"};
// In the order of vision::Fit.
inline constexpr std::array<std::string_view, 4> kFitNames{"letterbox", "top-left", "stretch", "crop"};
inline constexpr std::array<std::string_view, 2> kChannelOrders{"rgb", "bgr"};
inline constexpr double kLeastCropFraction = 0.01;

// Throws, listing the names, for any other.
Preprocessing preset_named(std::string_view name);

// What the user asked for. Whatever is unset follows from the model. Each field overrides the preset.
struct PictureOptions {
  std::optional<vision::Size> input_size;
  bool keeps_one_size = false;  // A model with dynamic axes does not adapt to each picture.
  std::string preset;
  std::string fit;
  std::string channels;
  // In samples of 0 to 255, or of 0 to 1. If only one is set, the other changes nothing.
  std::optional<ChannelValues> mean;
  std::optional<ChannelValues> deviation;
  std::optional<double> crop_fraction;

  bool sets_normalisation() const { return !preset.empty() || mean || deviation; }
};

// Throws if an option is out of range.
Preprocessing overridden(const Preprocessing& usual, const PictureOptions& options);

}  // namespace thimble::inspect
