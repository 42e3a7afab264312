// `plates` on videos and cameras: a printed event, and perhaps a saved crop, for each vehicle.
#pragma once

#include <string>

#include "cli/common/batch.h"
#include "cli/common/output_names.h"
#include "cli/common/run_stats.h"
#include "streams/player.h"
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

// Follows the plates of one source, and prints its vehicles.
class VehiclePrinter {
 public:
  // Borrows `batch` and `arguments`.
  VehiclePrinter(Batch& batch, const VehicleArguments& arguments, bool prints_table, streams::HandledSource source);

  // The most that one holds.
  static std::size_t memory_bytes(const VehicleArguments& arguments);

  streams::VehicleWatch& watch() { return watch_; }
  const streams::VehicleWatch& watch() const { return watch_; }
  // It is what the watch reports to.
  void operator()(const streams::Vehicle& vehicle) const;

 private:
  std::string save_crop(const streams::Vehicle& vehicle, std::string_view time) const;

  Batch& batch_;
  const VehicleArguments& arguments_;
  const bool prints_table_;
  const streams::HandledSource source_;
  streams::VehicleWatch watch_;
};

struct VideoReading {
  Batch& batch;
  const OutputNames& output_names;
  const streams::VideoOptions& video;
  const VehicleArguments& vehicles;
  const std::string& save_folder;  // Empty for none.
  bool prints_table;
  tasks::PlateTask& task;
  tasks::BatchBudget& pictures;
  RunStats& stats;
  FunctionRef<void(const BatchItem&)> process_picture;  // For the batch's pictures.
};

void read_plates_in_video(const VideoReading& job);

}  // namespace thimble::cli
