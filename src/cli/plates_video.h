// `plates` on videos and cameras.
#pragma once

#include <functional>

#include "cli/plates_vehicles.h"
#include "cli/run_stats.h"
#include "cli/video_options.h"

namespace thimble::cli {

struct VideoReading {
  const Batch& batch;
  const VideoOptions& video;
  const VehicleOptions& vehicles;
  pipeline::PlateFinder& finder;
  RunStats& stats;
  std::function<void(const BatchItem&, Print)> process_picture;  // For the batch's JPEG and PNG files.
};

// Returns the exit status.
int read_plates_in_video(const VideoReading& job);

}  // namespace thimble::cli
