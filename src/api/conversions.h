// Between the public structs and those of the tasks.
#pragma once

#include "tasks/detect.h"
#include "tasks/device.h"
#include "tasks/plates/sighting.h"
#include "thimble/detector.h"
#include "thimble/model.h"
#include "thimble/model_options.h"
#include "thimble/plate_reader.h"

namespace thimble::api {

tasks::Settings settings_of(const Resources& resources, Precision precision, Device device);

// An input of 0 by 0 is one that the caller leaves open.
inspect::PictureOptions picture_options(const Preprocessing& preprocessing, int input_width, int input_height);
inspect::Labels labels_of(const ModelOptions& options);
tasks::DetectOptions detect_options(const DetectorOptions& options, const ModelOptions& about_model);
void require_no_head(const HeadOptions& head, std::string_view what);

PlannedSize planned_size(tasks::PictureTask& task);
Plate plate_of(const tasks::Sighting& view, const tasks::PlateText& reading);

}  // namespace thimble::api
