#include "cli/detect_video.h"

#include <optional>

#include "base/format.h"
#include "base/paths.h"
#include "cli/detection_files.h"
#include "cli/video_sources.h"
#include "video/frame_rows.h"
#include "video/recorder.h"

namespace thimble::cli {
namespace {

// Of the rows that are converted and drawn on. For wider frames, the decoder's own margin covers the difference.
constexpr int kUsualWidestFrame = 8192;

class FrameDetector final : public FrameHandler {
 public:
  FrameDetector(const VideoDetection& job, const VideoSource& source)
      : job_(job), name_(source.name), stem_(source.stem), is_live_(source.is_live) {
    if (job.save_folder.empty()) return;
    recorder_.emplace(join_path(job.save_folder, source.stem), source.is_live, source.allowance);
  }

  void add_frame(const video::Frame& frame, Print print_text) override {
    video::FrameRows rows(frame);
    const std::string stem = frame.is_still ? stem_ : format("{}_{}", stem_, frame.number);
    PictureResult result{name_, stem, frame.size(), job_.finder.find(rows, &frame)};
    if (!frame.is_still) {
      result.frame = {frame.number, is_live_ ? frame.unix_seconds : frame.seconds, is_live_, frame.dropped};
    }
    job_.report(result, print_text);
    if (!recorder_) return;
    const Stopwatch saving;
    recorder_->add(frame, annotations_of(result.detections, job_.names));
    job_.stats.add_time("draw and save", saving.elapsed_ns());
  }

  void finish(Print /*print_text*/) override {
    if (recorder_) recorder_->finish();
  }

 private:
  const VideoDetection& job_;
  const std::string name_;
  const std::string stem_;
  const bool is_live_;
  std::optional<video::Recorder> recorder_;
};

}  // namespace

int detect_in_video(const VideoDetection& job) {
  const bool records = !job.save_folder.empty();
  if (records) job.finder.runner().keep_free(drawing_bytes(kUsualWidestFrame, job.max_detections));
  const auto open_video = [&](const VideoSource& source) { return std::make_unique<FrameDetector>(job, source); };
  return run_sources(job.batch, job.options, job.finder.runner(),
                     {.process_picture = job.process_picture, .open_video = open_video, .records = records});
}

}  // namespace thimble::cli
