// A batch that has videos or cameras: its files in their order, and then all cameras together.
#pragma once

#include "cli/common/batch.h"
#include "cli/common/output_names.h"
#include "cli/common/run_stats.h"
#include "streams/player.h"

namespace thimble::cli {

// Pictures go to `process_picture`. It loads the model itself, so `task` should not be prepared before.
// SIGINT and SIGTERM end it after the present frame.
void run_with_video(Batch& batch, const OutputNames& output_names, tasks::PictureTask& task,
                    tasks::BatchBudget& pictures, RunStats& stats, const streams::VideoOptions& options,
                    const streams::Handlers& handlers, FunctionRef<void(const BatchItem&)> process_picture);

}  // namespace thimble::cli
