#include "cli/plates/video.h"

#include <ctime>

#include "base/format.h"
#include "base/paths.h"
#include "cli/common/video_sources.h"
#include "cli/plates/output.h"
#include "media/picture_writer.h"

namespace thimble::cli {
namespace {

std::string utc_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm parts{};
  gmtime_r(&now.tv_sec, &parts);
  return format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                parts.tm_hour, parts.tm_min, parts.tm_sec, now.tv_nsec / 1'000'000);
}

streams::VehicleOptions vehicle_options(const VehicleArguments& arguments) {
  streams::VehicleOptions options{.tracker = arguments.tracker, .keeps_crops = !arguments.crop_folder.empty()};
  if (!arguments.report.empty()) options.reports_early = arguments.report == "early";
  return options;
}

class VehiclePrinter final : public streams::FrameHandler {
 public:
  VehiclePrinter(const VideoReading& job, const streams::HandledSource& source)
      : job_(job),
        name_(source.name),
        stem_(source.stem),
        is_live_(source.is_live),
        watch_(vehicle_options(job.vehicles), source.is_live) {}

  void add_frame(const video::Frame& frame) override {
    const PlatesResult result{name_, frame.number, frame.size(), job_.task.find(frame)};
    job_.stats.add_picture(job_.task.detect_task());
    job_.stats.add_time("crop and read", job_.task.reading_ns());
    if (frame.is_still)
      return job_.batch.print_result(job_.prints_table ? plates_as_table(result) : plates_as_json(result));
    watch_.add_frame(frame, result.plates, [this](const streams::Vehicle& vehicle) { report(vehicle); });
  }

  void finish() override {
    watch_.finish([this](const streams::Vehicle& vehicle) { report(vehicle); });
  }

 private:
  void report(const streams::Vehicle& vehicle) const {
    VehicleEvent event{name_, vehicle, is_live_ ? utc_now() : ""};
    if (!job_.vehicles.crop_folder.empty()) event.crop_path = save_crop(vehicle, event.time);
    job_.batch.print_result(job_.prints_table ? vehicle_as_line(event) : vehicle_as_json(event));
  }

  // A camera's crops are named by time too, so that a restart overwrites none.
  std::string save_crop(const streams::Vehicle& vehicle, std::string_view time) const {
    std::string when = time.empty() ? "" : format("{}-", time);
    std::erase(when, ':');
    std::string path = join_path(job_.vehicles.crop_folder, format("{}-{}{}.jpg", stem_, when, vehicle.number));
    try {
      vision::ViewRows rows(vehicle.crop.view());
      media::write_picture(rows, media::PictureFormat::jpeg, path);
      return path;
    } catch (const Error& error) {  // A full disk must not keep the barrier shut.
      job_.batch.warn(error.what());
      return {};
    }
  }

  const VideoReading& job_;
  const std::string name_;
  const std::string stem_;
  const bool is_live_;
  streams::VehicleWatch watch_;
};

}  // namespace

void add_vehicle_options(Command& command, VehicleArguments& arguments) {
  streams::TrackerOptions& tracker = arguments.tracker;
  command
      .choice("--report", arguments.report, {"early", "gone"},
              "Report a vehicle once its plate is sure, or once it has gone")
      .shown_default("early for cameras, gone for files");
  command.option("--text-conf", "SCORE", tracker.least_confidence, "A vehicle read with less confidence is unread")
      .range(0, 1);
  command.option("--gap", "SECONDS", tracker.gap_seconds, "A plate that is unseen for longer has gone")
      .range(0, streams::kMostGapSeconds);
  command
      .option("--repeat", "SECONDS", tracker.repeat_seconds, "A plate that is back within this time is the same visit")
      .range(0, streams::kMostRepeatSeconds);
  command.option("--save-crops", "DIR", arguments.crop_folder, "Write the clearest view of each vehicle's plate here");
}

void read_plates_in_video(const VideoReading& job) {
  if (!job.vehicles.crop_folder.empty()) make_folders(job.vehicles.crop_folder);
  const streams::Handlers handlers{
      .open = [&](const streams::HandledSource& source) { return std::make_unique<VehiclePrinter>(job, source); },
      .state_bytes = streams::VehicleWatch::memory_bytes(vehicle_options(job.vehicles))};
  run_with_video(job.batch, job.output_names, job.task.detect_task(), job.pictures, job.stats, job.video, handlers,
                 job.process_picture);
}

}  // namespace thimble::cli
