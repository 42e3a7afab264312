#include "cli/plates/video.h"

#include <ctime>
#include <optional>
#include <utility>

#include "base/format.h"
#include "base/paths.h"
#include "cli/common/video_sources.h"
#include "cli/plates/output.h"
#include "media/picture_writer.h"
#include "tasks/drawing.h"
#include "video/recorder.h"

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

class FrameReader final : public streams::FrameHandler {
 public:
  FrameReader(const VideoReading& job, const streams::HandledSource& source)
      : job_(job), name_(source.name), printer_(job.batch, job.vehicles, job.prints_table, source) {
    if (job.save_folder.empty()) return;
    recorder_.emplace(join_path(job.save_folder, source.stem), source.is_live, source.allowance);
  }

  void add_frame(const video::Frame& frame, const tasks::PictureSource& picture) override {
    const PlatesResult result{name_, frame.number, frame.size(), job_.task.find(picture)};
    job_.stats.add_picture(job_.task.detect_task());
    job_.stats.add_time("crop and read", job_.task.reading_ns());
    if (frame.is_still) {
      job_.batch.print_result(job_.prints_table ? plates_as_table(result) : plates_as_json(result));
    } else {
      printer_.watch().add_frame(frame, result.plates, printer_);
    }
    if (!recorder_) return;
    const Stopwatch saving;
    recorder_->add(frame, tasks::annotations_of(result.plates));
    job_.stats.add_time("draw and save", saving.elapsed_ns());
  }

  void finish() override {
    printer_.watch().finish(printer_);
    if (recorder_) recorder_->finish();
  }

  void pass_still_time(double seconds) override { printer_.watch().pass_still_time(seconds); }
  bool is_unsettled() const override { return printer_.watch().is_unsettled(); }

 private:
  const VideoReading& job_;
  const std::string name_;
  VehiclePrinter printer_;
  std::optional<video::Recorder> recorder_;
};

}  // namespace

VehiclePrinter::VehiclePrinter(Batch& batch, const VehicleArguments& arguments, bool prints_table,
                               streams::HandledSource source)
    : batch_(batch),
      arguments_(arguments),
      prints_table_(prints_table),
      source_(std::move(source)),
      watch_(vehicle_options(arguments), source_.is_live || source_.is_piped) {
  if (!arguments.crop_folder.empty()) make_folders(arguments.crop_folder);
}

std::size_t VehiclePrinter::memory_bytes(const VehicleArguments& arguments) {
  return streams::VehicleWatch::memory_bytes(vehicle_options(arguments));
}

void VehiclePrinter::operator()(const streams::Vehicle& vehicle) const {
  VehicleEvent event{source_.name, vehicle, source_.is_live ? utc_now() : ""};
  if (!arguments_.crop_folder.empty()) event.crop_path = save_crop(vehicle, event.time);
  batch_.print_result(prints_table_ ? vehicle_as_line(event) : vehicle_as_json(event));
}

// A camera's crops are named by time too, so that a restart overwrites none.
std::string VehiclePrinter::save_crop(const streams::Vehicle& vehicle, std::string_view time) const {
  std::string when = time.empty() ? "" : format("{}-", time);
  std::erase(when, ':');
  std::string path = join_path(arguments_.crop_folder, format("{}-{}{}.jpg", source_.stem, when, vehicle.number));
  try {
    vision::ViewRows rows(vehicle.crop.view());
    media::write_picture(rows, media::PictureFormat::jpeg, path);
    return path;
  } catch (const Error& error) {  // A full disk must not keep the barrier shut.
    batch_.warn(error.what());
    return {};
  }
}

void add_vehicle_options(Command& command, VehicleArguments& arguments) {
  streams::TrackerOptions& tracker = arguments.tracker;
  command
      .choice("--report", arguments.report, {"early", "gone"},
              "Report a vehicle once its plate is sure, or once it has gone")
      .shown_default("early for cameras and pipes, gone for files");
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
      .open = [&](const streams::HandledSource& source) { return std::make_unique<FrameReader>(job, source); },
      .state_bytes = VehiclePrinter::memory_bytes(job.vehicles),
      .most_drawn = job.save_folder.empty() ? 0 : job.task.detect_task().most_detections()};
  run_with_video(job.batch, job.output_names, job.task.detect_task(), job.pictures, job.stats, job.video, handlers,
                 job.process_picture);
}

}  // namespace thimble::cli
