#include "streams/vehicle_watch.h"

#include "base/error.h"
#include "media/picture_writer.h"
#include "tasks/picture_source.h"
#include "video/frame_rows.h"

namespace thimble::streams {
namespace {

constexpr vision::Size kLargestCrop{256, 128};
constexpr vision::Margin kCropMargin{0.1F, 0.3F};

void require_within(const char* what, double value, double most) {
  if (!(value >= 0 && value <= most)) fail("{} must be from 0 to {}, not {}", what, most, value);
}

TrackerOptions tracker_options(const VehicleOptions& options, bool is_live) {
  TrackerOptions tracker = options.tracker;
  require_within("the text's confidence", tracker.least_confidence, 1);
  require_within("the gap", tracker.gap_seconds, kMostGapSeconds);
  require_within("the time for a repeat", tracker.repeat_seconds, kMostRepeatSeconds);
  tracker.reports_early = options.reports_early.value_or(is_live);
  return tracker;
}

vision::Size crop_size(vision::Size region) {
  if (region.width <= kLargestCrop.width && region.height <= kLargestCrop.height) return region;
  return vision::letterbox(region, kLargestCrop, vision::Fit::centre).resized;
}

void cut_plate(RowSource& rows, const tasks::Sighting& plate, vision::Crop& crop) {
  const vision::Region region = vision::region_of(plate.box, kCropMargin, {rows.width(), rows.height()});
  crop.aim(region, crop_size(region.size));
  vision::cut_crops(rows, {&crop, 1});
}

}  // namespace

std::size_t VehicleWatch::memory_bytes(const VehicleOptions& options) {
  if (!options.keeps_crops) return VehicleTracker::kMemoryBytes;
  return VehicleTracker::kMemoryBytes + VehicleTracker::kMostTracks * vision::Crop::memory_bytes(kLargestCrop) +
         media::writing_bytes(media::PictureFormat::jpeg, kLargestCrop.width);
}

VehicleWatch::VehicleWatch(const VehicleOptions& options, bool is_live)
    : keeps_crops_(options.keeps_crops), tracker_(tracker_options(options, is_live)) {}

void VehicleWatch::add_frame(const video::Frame& frame, std::span<const tasks::Sighting> plates,
                             VehicleTracker::Report report) {
  const auto keep_crop = [&](const tasks::Sighting& plate, vision::Crop& crop) {
    if (!keeps_crops_) return;
    video::FrameRows rows(frame);
    cut_plate(rows, plate, crop);
  };
  tracker_.update({frame.number, frame.seconds}, frame.size(), plates, keep_crop, report);
}

void VehicleWatch::add_picture(const media::Picture& picture, Moment now, std::span<const tasks::Sighting> plates,
                               VehicleTracker::Report report) {
  const auto keep_crop = [&](const tasks::Sighting& plate, vision::Crop& crop) {
    if (keeps_crops_) cut_plate(*tasks::PictureSource(picture).full_rows(), plate, crop);
  };
  tracker_.update(now, picture.size(), plates, keep_crop, report);
}

}  // namespace thimble::streams
