// `detect` for a batch that has videos or cameras. Only the full program has it.
#pragma once

#include <string>

#include "cli/common/output_names.h"
#include "cli/common/run_stats.h"
#include "cli/detect/formats.h"
#include "streams/video_options.h"
#include "tasks/batch_budget.h"
#include "tasks/detect.h"

namespace thimble::cli {

struct VideoDetection {
  Batch& batch;
  const OutputNames& output_names;
  const streams::VideoOptions& options;
  tasks::DetectTask& task;
  tasks::BatchBudget& pictures;
  RunStats& stats;
  const std::string& save_folder;  // Empty for none.
  bool tracks;
  FunctionRef<void(const BatchItem&)> process_picture;
  // Prints a result and saves its label text. It gives a still picture its tracks.
  FunctionRef<void(PictureResult&)> report;
};

void detect_in_video(const VideoDetection& job);

}  // namespace thimble::cli
