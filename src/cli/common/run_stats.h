// What --stats prints on standard error: the time of each stage, what was run, and where the memory went.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "cli/args/command_line.h"
#include "tasks/picture_task.h"

namespace thimble::cli {

void add_stats_option(Command& command, bool& wanted);

// Make it before the model is loaded.
class RunStats {
 public:
  void finish_loading() { loading_ns_ = since_start_.elapsed_ns(); }
  void add_time(const char* stage, double ns);

  // After each run, as the plan can change from one picture to the next.
  // `batch_size` is the number of pictures that the run was for.
  void note_plan(const tasks::Session& session, int batch_size = 1);

  // The plan and the times of the picture that has just run.
  void add_picture(const tasks::PictureTask& task);

  // At the end of a job with video. The ledger alone would predict that the streams fill their claim.
  void note_streams(std::size_t counted_bytes, std::size_t predicted_peak_bytes);

  // `session` is the one that was noted. Its outputs do not outlast this.
  void print(tasks::Session& session) const;

 private:
  struct Stage {
    std::string name;
    double total_ns = 0;
    std::size_t count = 0;
  };

  Stopwatch since_start_;
  double loading_ns_ = 0;
  std::vector<Stage> stages_;
  std::string engine_;
  std::string input_shapes_;  // Of the last run.
  bool has_several_sizes_ = false;
  std::size_t arena_bytes_ = 0;  // The largest of each.
  std::size_t weight_bytes_ = 0;
  std::size_t stream_bytes_ = 0;
  std::size_t predicted_bytes_ = 0;
  std::size_t resident_frames_ = 0;
  std::size_t context_bytes_ = 0;
  tasks::BatchTally batches_;
};

}  // namespace thimble::cli
