// `detect` for a batch that has videos or cameras. Only the full program has it.
#pragma once

#include <string>

#include "cli/detection_formats.h"
#include "cli/run_stats.h"
#include "cli/video_options.h"
#include "pipeline/object_finder.h"

namespace thimble::cli {

struct VideoDetection {
  const Batch& batch;
  const VideoOptions& options;
  pipeline::ObjectFinder& finder;
  const ClassNames& names;
  RunStats& stats;
  const std::string& save_folder;  // Empty for none.
  std::size_t max_detections;
  FunctionRef<void(const BatchItem&, Print)> process_picture;
  FunctionRef<void(const PictureResult&, Print)> report;  // Prints a result, and saves its label text.
};

// Returns the exit status.
int detect_in_video(const VideoDetection& job);

}  // namespace thimble::cli
