#include "cli/plates_video.h"

#include "base/byte_size.h"
#include "base/paths.h"
#include "cli/video_sources.h"
#include "video/frame_rows.h"

namespace thimble::cli {
namespace {

// One RGB row of a frame up to 8192 pixels wide, for cropping.
constexpr std::size_t kRowBytes = 24 * kKiB;

class FrameReader final : public FrameHandler {
 public:
  FrameReader(const VideoReading& job, const VideoSource& source)
      : job_(job), name_(source.name), watch_(job.vehicles, source.name, source.stem, source.is_live) {}

  void add_frame(const video::Frame& frame, Print print_text) override {
    video::FrameRows rows(frame);
    const std::span<const Detection> detections = job_.finder.detector().find(rows, &frame);
    job_.stats.add_picture(job_.finder.detector().runner());

    const Stopwatch reading;
    const auto open_rows = [&]() -> std::unique_ptr<RowSource> { return std::make_unique<video::FrameRows>(frame); };
    const PlatesResult result{name_, frame.number, frame.size(), job_.finder.read(detections, frame.size(), open_rows)};
    job_.stats.add_time("crop and read", reading.elapsed_ns());

    if (frame.is_still)
      return print_text(job_.vehicles.prints_table ? plates_as_table(result) : plates_as_json(result));
    watch_.add_frame({frame.number, frame.seconds}, result.size, result.plates, open_rows, print_text);
  }

  void finish(Print print_text) override { watch_.finish(print_text); }

 private:
  const VideoReading& job_;
  const std::string name_;
  VehicleWatch watch_;
};

}  // namespace

int read_plates_in_video(const VideoReading& job) {
  if (!job.vehicles.crop_folder.empty()) make_folders(job.vehicles.crop_folder);
  pipeline::PictureRunner& runner = job.finder.detector().runner();
  runner.keep_free(job.finder.reading_bytes() + media::usual_decoding_bytes(runner.input_size()) + kRowBytes);
  const auto open_video = [&](const VideoSource& source) { return std::make_unique<FrameReader>(job, source); };
  return run_sources(job.batch, job.video, runner,
                     {job.process_picture, open_video, VehicleWatch::memory_bytes(job.vehicles)});
}

}  // namespace thimble::cli
