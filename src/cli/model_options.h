// The options that the commands which run or plan a model share.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "cli/command_line.h"
#include "inspect/output_layout.h"
#include "pipeline/picture_runner.h"

namespace thimble::cli {

// --threads, --budget and --device. The budget bounds the whole process.
void add_resource_options(Command& command, pipeline::Settings& settings);

enum class DeviceChoice { cpu, cuda, any };

// The same, for a command that can use a GPU.
void add_resource_options(Command& command, pipeline::Settings& settings, DeviceChoice& device);

// Only on the CPU can a budget bound the whole process, so under one `auto` stays there.
inline bool tries_gpu(DeviceChoice device, const pipeline::Settings& settings) {
  return device == DeviceChoice::cuda || (device == DeviceChoice::any && settings.budget_bytes == 0);
}

// --imgsz.
void add_input_size_option(Command& command, std::optional<vision::Size>& size);

// --head.
void add_head_option(Command& command, std::optional<inspect::HeadKind>& head);

// --imgsz and the preprocessing overrides. They combine, so they are read through resolve() once all are known.
class PictureFlags {
 public:
  void add_to(Command& command);
  pipeline::PictureOptions resolve() const;

  bool sets_normalisation() const { return !preset_.empty() || mean_ || deviation_; }
  bool sets_crop_fraction() const { return crop_fraction_.has_value(); }

 private:
  using Channels = std::array<float, 3>;

  void apply_mean_and_deviation(pipeline::PictureOptions& options) const;

  std::optional<vision::Size> input_size_;
  std::string preset_;
  std::string fit_;
  std::string channel_order_;
  std::optional<Channels> mean_;
  std::optional<Channels> deviation_;
  std::optional<double> crop_fraction_;
};

}  // namespace thimble::cli
