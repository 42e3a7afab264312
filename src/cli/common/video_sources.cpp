#include "cli/common/video_sources.h"

#include "cli/args/signals.h"

namespace thimble::cli {

void run_with_video(Batch& batch, const OutputNames& output_names, tasks::PictureTask& task,
                    tasks::BatchBudget& pictures, RunStats& stats, const streams::VideoOptions& options,
                    const streams::Handlers& handlers, FunctionRef<void(const BatchItem&)> process_picture) {
  const std::atomic<bool>& stop = defer_interruptions();
  streams::Player player(task, batch.sources(), pictures, options, handlers, batch, stop);
  batch.run([&](const BatchItem& item) {
    if (!item.is_video) return player.play_picture([&] { process_picture(item); });
    player.play_file(item.index, {item.path, item.source}, output_names.stem(item.index));
  });
  // For cameras, a signal is the usual way to end, and does not change the status.
  if (!stop && !batch.sources().cameras().empty()) player.watch_cameras();
  stats.note_streams(player.budget().allowance()->peak_bytes(), player.expected_peak_bytes());
}

}  // namespace thimble::cli
