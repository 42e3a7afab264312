// What `plates` prints: a record for each picture, and one for each vehicle of a video.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "streams/vehicle_tracker.h"

namespace thimble::cli {

struct PlatesResult {
  std::string_view source;
  std::int64_t frame = 0;
  vision::Size size;
  std::span<const tasks::Sighting> plates;
};

std::string plates_as_json(const PlatesResult& result);
std::string plates_as_table(const PlatesResult& result);

struct VehicleEvent {
  std::string_view source;
  const streams::Vehicle& vehicle;
  std::string time;  // Of the report, in UTC. Empty unless the source is live.
  std::string crop_path;
};

std::string vehicle_as_json(const VehicleEvent& event);
std::string vehicle_as_line(const VehicleEvent& event);

}  // namespace thimble::cli
