// The options that the commands which run or plan a model share.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/function_ref.h"
#include "cli/args/command_line.h"
#include "tasks/detect.h"
#include "tasks/device.h"

namespace thimble::cli {

// --precision.
void add_precision_option(Command& command, Precision& precision);
std::string_view name_of(Precision precision);

// --threads, --budget, --precision and --device. On the CPU, the budget bounds the whole process.
void add_resource_options(Command& command, tasks::Settings& settings);

// --imgsz.
void add_input_size_option(Command& command, std::optional<vision::Size>& size);
// --imgsz and the preprocessing overrides.
void add_picture_options(Command& command, inspect::PictureOptions& options);

// --head.
void add_head_option(Command& command, inspect::HeadChoice& head);

// --labels.
void add_labels_option(Command& command, std::string& path);

// --classes, by number or name. A name is looked up when the task is made, which must happen inside blaming_classes().
void add_classes_option(Command& command, tasks::DetectOptions& options);
// That, with --conf, --iou, --max-det, --agnostic-nms and --multi-label.
void add_selection_options(Command& command, tasks::DetectOptions& options);
// The one that -m named, or the default.
std::string detector_path(const std::optional<std::string>& named);
void add_tile_option(Command& command, int& side);
// Runs `work`, and makes a name that no class has a usage error.
int blaming_classes(FunctionRef<int()> work);

void print_warnings(std::span<const std::string> warnings);

}  // namespace thimble::cli
