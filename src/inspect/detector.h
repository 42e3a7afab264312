// What a detector is: its head, its classes and the input that it expects.
#pragma once

#include <string>
#include <vector>

#include "inspect/class_names.h"
#include "inspect/detector_head.h"
#include "inspect/picture_model.h"

namespace thimble::inspect {

struct DetectorModel : PictureModel {
  HeadChoice choice;  // The user's, or else the one in the model's metadata.
  Head head;
  ClassNames names;
  std::size_t name_warnings = 0;  // So many of the first warnings are about the names.
};

// Throws if the model is no detector, or if the options do not suit it.
DetectorModel inspect_detector(const graph::Graph& graph, const PictureOptions& options, HeadChoice choice = {},
                               Labels labels = {});

}  // namespace thimble::inspect
