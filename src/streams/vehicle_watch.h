// The vehicles of one video or camera: from each frame's plates to one report for each vehicle.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "media/picture.h"
#include "streams/vehicle_tracker.h"
#include "video/frame.h"

namespace thimble::streams {

inline constexpr double kMostGapSeconds = 3600;
inline constexpr double kMostRepeatSeconds = 1e7;

struct VehicleOptions {
  TrackerOptions tracker;  // But for its `reports_early`.
  // If unset, a camera's vehicles are reported early, as a barrier needs, and a file's when all their frames have
  // voted.
  std::optional<bool> reports_early;
  bool keeps_crops = false;  // Each Vehicle comes with the clearest view of its plate.
};

class VehicleWatch {
 public:
  // The most that one holds, with writing a crop as a JPEG.
  static std::size_t memory_bytes(const VehicleOptions& options);

  // Throws if an option is out of range.
  VehicleWatch(const VehicleOptions& options, bool is_live);

  // Call it for every frame, with or without plates.
  void add_frame(const video::Frame& frame, std::span<const tasks::Sighting> plates, VehicleTracker::Report report);
  // The same for a frame that is a picture, which is decoded again for a crop.
  void add_picture(const media::Picture& picture, Moment now, std::span<const tasks::Sighting> plates,
                   VehicleTracker::Report report);

  // As VehicleTracker's.
  void pass_still_time(double seconds) { tracker_.pass_still_time(seconds); }
  bool is_unsettled() const { return tracker_.is_unsettled(); }

  // Call it for every event that is no frame: those in view when a camera is lost or a file is cut short count too.
  // More frames may follow.
  void finish(VehicleTracker::Report report) { tracker_.finish(report); }

 private:
  const bool keeps_crops_;
  VehicleTracker tracker_;
};

}  // namespace thimble::streams
