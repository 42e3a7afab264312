// The networks that a server runs. Its workers share their weights.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/plate_finder.h"

namespace thimble::server {

struct DetectorModel {
  model::NetworkPtr network;
  pipeline::FinderOptions options;
  std::optional<plan::Dials> choice;  // plan_memory() sets it, and fixes the input size in `options`.
};

struct PlateModels {
  DetectorModel detector;
  model::NetworkPtr reader;
  pipeline::CropReaderOptions reader_options;
};

struct Models {
  std::vector<DetectorModel> detectors;  // In the order of the Catalogue.
  std::optional<PlateModels> plates;
};

}  // namespace thimble::server
