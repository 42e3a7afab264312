#include "cli/common/video_sources.h"

#include "cli/args/signals.h"

namespace thimble::cli {

void run_with_video(Batch& batch, const OutputNames& output_names, tasks::PictureTask& task,
                    const streams::VideoOptions& options, const streams::Handlers& handlers,
                    FunctionRef<void(const BatchItem&)> process_picture) {
  const std::atomic<bool>& stop = defer_interruptions();
  const std::vector<std::string>& cameras = batch.sources().cameras();
  streams::Player player(task, options, handlers, cameras.size(), batch, stop);
  batch.run([&](const BatchItem& item) {
    if (item.is_video) return player.play_file({item.path, item.source}, output_names.stem(item.index));
    player.turn_to_pictures();
    process_picture(item);
  });
  // For cameras, a signal is the usual way to end, and does not change the status.
  if (!stop && !cameras.empty()) player.watch_cameras(cameras);
}

}  // namespace thimble::cli
