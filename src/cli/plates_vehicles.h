// The vehicles of one video or camera: from each frame's plates to a printed event and a saved crop.
#pragma once

#include <string>

#include "cli/batch.h"
#include "cli/plates_output.h"
#include "pipeline/plate_finder.h"

namespace thimble::cli {

struct VehicleOptions {
  vision::TrackerOptions tracker;
  std::string report;  // "early", "gone", or empty for whichever suits the source.
  std::string crop_folder;
  bool prints_table = false;
};

void add_vehicle_options(Command& command, VehicleOptions& options);

class VehicleWatch {
 public:
  // The most that one holds.
  static std::size_t memory_bytes(const VehicleOptions& options);

  // `stem` begins the names of its crops.
  VehicleWatch(const VehicleOptions& options, std::string source, std::string stem, bool is_live);

  void add_frame(vision::Moment now, vision::Size size, std::span<const vision::Sighting> plates,
                 pipeline::PlateFinder::OpenRows open_rows, Print print_text);

  // When the video ends or the camera is lost. More frames may follow.
  void finish(Print print_text);

 private:
  void report(const vision::Vehicle& vehicle, Print print_text) const;
  std::string save_crop(const vision::Vehicle& vehicle, std::string_view time) const;

  const VehicleOptions& options_;
  const std::string source_;
  const std::string stem_;
  const bool is_live_;
  vision::Tracker tracker_;
};

}  // namespace thimble::cli
