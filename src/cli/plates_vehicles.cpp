#include "cli/plates_vehicles.h"

#include <algorithm>
#include <ctime>

#include "base/format.h"
#include "base/paths.h"
#include "media/picture_writer.h"

namespace thimble::cli {
namespace {

constexpr vision::Size kLargestCrop{256, 128};
constexpr vision::Margin kCropMargin{0.1F, 0.3F};

vision::TrackerOptions tracker_options(const VehicleOptions& options, bool is_live) {
  vision::TrackerOptions tracker = options.tracker;
  tracker.reports_early = options.report.empty() ? is_live : options.report == "early";
  return tracker;
}

vision::Size crop_size(vision::Size region) {
  if (region.width <= kLargestCrop.width && region.height <= kLargestCrop.height) return region;
  return vision::letterbox(region, kLargestCrop, vision::Fit::centre).resized;
}

std::string utc_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm parts{};
  gmtime_r(&now.tv_sec, &parts);
  return format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                parts.tm_hour, parts.tm_min, parts.tm_sec, now.tv_nsec / 1'000'000);
}

}  // namespace

void add_vehicle_options(Command& command, VehicleOptions& options) {
  vision::TrackerOptions& tracker = options.tracker;
  command
      .choice("--report", options.report, {"early", "gone"},
              "Report a vehicle once its plate is sure, or once it has gone")
      .shown_default("early for cameras, gone for files");
  command.option("--text-conf", "SCORE", tracker.least_confidence, "A vehicle read with less confidence is unread")
      .range(0, 1);
  command.option("--gap", "SECONDS", tracker.gap_seconds, "A plate that is unseen for longer has gone").range(0, 3600);
  command
      .option("--repeat", "SECONDS", tracker.repeat_seconds, "A plate that is back within this time is the same visit")
      .range(0, 1e7);
  command.option("--save-crops", "DIR", options.crop_folder, "Write the clearest view of each vehicle's plate here");
}

std::size_t VehicleWatch::memory_bytes(const VehicleOptions& options) {
  if (options.crop_folder.empty()) return vision::Tracker::kMemoryBytes;
  return vision::Tracker::kMemoryBytes + vision::Tracker::kMostTracks * vision::Crop::memory_bytes(kLargestCrop) +
         media::writing_bytes(media::PictureFormat::jpeg, kLargestCrop.width);
}

VehicleWatch::VehicleWatch(const VehicleOptions& options, std::string source, std::string stem, bool is_live)
    : options_(options),
      source_(std::move(source)),
      stem_(std::move(stem)),
      is_live_(is_live),
      tracker_(tracker_options(options, is_live)) {}

void VehicleWatch::add_frame(vision::Moment now, vision::Size size, std::span<const vision::Sighting> plates,
                             pipeline::PlateFinder::OpenRows open_rows, Print print_text) {
  const auto keep_crop = [&](const vision::Sighting& plate, vision::Crop& crop) {
    if (options_.crop_folder.empty()) return;
    const vision::Region region = vision::region_of(plate.box, kCropMargin, size);
    crop.aim(region, crop_size(region.size));
    vision::cut_crops(*open_rows(), {&crop, 1});
  };
  tracker_.update(now, size, plates, keep_crop, [&](const vision::Vehicle& vehicle) { report(vehicle, print_text); });
}

void VehicleWatch::finish(Print print_text) {
  tracker_.finish([&](const vision::Vehicle& vehicle) { report(vehicle, print_text); });
}

void VehicleWatch::report(const vision::Vehicle& vehicle, Print print_text) const {
  VehicleEvent event{source_, vehicle, is_live_ ? utc_now() : ""};
  if (!options_.crop_folder.empty()) event.crop_path = save_crop(vehicle, event.time);
  print_text(options_.prints_table ? vehicle_as_line(event) : vehicle_as_json(event));
}

// A camera's crops are named by time too, so that a restart overwrites none.
std::string VehicleWatch::save_crop(const vision::Vehicle& vehicle, std::string_view time) const {
  std::string when = time.empty() ? "" : format("{}-", time);
  std::erase(when, ':');
  std::string path = join_path(options_.crop_folder, format("{}-{}{}.jpg", stem_, when, vehicle.number));
  try {
    vision::ViewRows rows(vehicle.crop.view());
    media::write_picture(rows, media::PictureFormat::jpeg, path);
    return path;
  } catch (const Error& error) {  // A full disk must not keep the barrier shut.
    print_warning(error.what());
    return {};
  }
}

}  // namespace thimble::cli
