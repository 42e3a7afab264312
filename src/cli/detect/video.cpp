#include "cli/detect/video.h"

#include <optional>

#include "base/format.h"
#include "base/paths.h"
#include "cli/common/video_sources.h"
#include "streams/object_watch.h"
#include "tasks/drawing.h"
#include "video/recorder.h"

namespace thimble::cli {
namespace {

class FrameDetector final : public streams::FrameHandler {
 public:
  FrameDetector(const VideoDetection& job, const streams::HandledSource& source)
      : job_(job), name_(source.name), stem_(source.stem), is_live_(source.is_live) {
    if (job.tracks) watch_.emplace();
    if (job.save_folder.empty()) return;
    recorder_.emplace(join_path(job.save_folder, source.stem), source.is_live, source.allowance);
  }

  void add_frame(const video::Frame& frame, const tasks::PictureSource& picture) override {
    const std::string stem = frame.is_still ? stem_ : format("{}_{}", stem_, frame.number);
    PictureResult result{name_, stem, frame.size(), job_.task.find(picture), job_.task.shapes()};
    if (!frame.is_still) {
      result.frame = {frame.number, is_live_ ? frame.unix_seconds : frame.seconds, is_live_, frame.dropped};
      if (watch_) result.tracks = watch_->add(result.detections, frame.seconds);
    }
    job_.report(result);
    if (!recorder_) return;
    const Stopwatch saving;
    recorder_->add(frame, tasks::annotations_of(result.detections, job_.task.names(), result.shapes, result.tracks));
    job_.stats.add_time("draw and save", saving.elapsed_ns());
  }

  void finish() override {
    if (recorder_) recorder_->finish();
  }

  void pass_still_time(double seconds) override {
    if (watch_) watch_->pass_still_time(seconds);
  }

  bool is_unsettled() const override { return watch_ && watch_->is_unsettled(); }

 private:
  const VideoDetection& job_;
  const std::string name_;
  const std::string stem_;
  const bool is_live_;
  std::optional<streams::ObjectWatch> watch_;
  std::optional<video::Recorder> recorder_;
};

}  // namespace

void detect_in_video(const VideoDetection& job) {
  const streams::Handlers handlers{
      .open = [&](const streams::HandledSource& source) { return std::make_unique<FrameDetector>(job, source); },
      .state_bytes = job.tracks ? streams::ObjectWatch::memory_bytes(job.task.most_detections()) : 0,
      .most_drawn = job.save_folder.empty() ? 0 : job.task.most_detections()};
  run_with_video(job.batch, job.output_names, job.task, job.pictures, job.stats, job.options, handlers,
                 job.process_picture);
}

}  // namespace thimble::cli
