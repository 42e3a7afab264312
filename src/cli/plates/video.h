// `plates` on videos and cameras: a printed event, and perhaps a saved crop, for each vehicle.
#pragma once

#include <string>

#include "cli/common/batch.h"
#include "cli/common/output_names.h"
#include "cli/common/run_stats.h"
#include "streams/vehicle_watch.h"
#include "streams/video_options.h"
#include "tasks/batch_budget.h"
#include "tasks/plates/plates.h"

namespace thimble::cli {

struct VehicleArguments {
  streams::TrackerOptions tracker;
  std::string report;  // "early", "gone", or empty for whichever suits the source.
  std::string crop_folder;
};

void add_vehicle_options(Command& command, VehicleArguments& arguments);

struct VideoReading {
  Batch& batch;
  const OutputNames& output_names;
  const streams::VideoOptions& video;
  const VehicleArguments& vehicles;
  bool prints_table;
  tasks::PlateTask& task;
  tasks::BatchBudget& pictures;
  RunStats& stats;
  FunctionRef<void(const BatchItem&)> process_picture;  // For the batch's pictures.
};

void read_plates_in_video(const VideoReading& job);

}  // namespace thimble::cli
