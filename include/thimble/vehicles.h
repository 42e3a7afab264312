#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "thimble/export.h"
#include "thimble/plate_reader.h"
#include "thimble/video.h"

namespace thimble {

struct Vehicle {
  std::size_t source = 0;  ///< As Frame::source().
  Plate plate = {};        ///< The text that its frames support most, with the box and score of its clearest view.
  std::int64_t frame = 0;  ///< The number of the frame with that view.
  double first_seen = 0;   ///< In seconds from the start of the source.
  double last_seen = 0;
  std::int64_t sightings = 0;
};

struct VehicleOptions {
  /// Reports a vehicle as soon as its plate is sure, and not when it has gone. If unset, cameras do and files do not.
  std::optional<bool> early = {};
  float text_confidence = 0.5F;  ///< A vehicle that is read with less is unread.
  double gap_seconds = 1.5;      ///< A plate that is unseen for longer has gone.
  double repeat_seconds = 20;    ///< A plate that is back within this time is the same visit.
};

/// Follows plates through the frames of a Video, and gives each vehicle once, read or not. Each camera is followed on
/// its own. The reader and the video must outlive it, and nothing else may take frames from that video.
class THIMBLE_API Vehicles {
 public:
  Vehicles(PlateReader& reader, Video& video, const VehicleOptions& options = {});
  Vehicles(Vehicles&&) noexcept;
  Vehicles& operator=(Vehicles&&) noexcept;
  ~Vehicles();

  /// Waits for a vehicle, and gives nothing once every source has ended. Those in view when a camera is lost or a
  /// source ends are given then, and before the source's failure is thrown as Video::next() would.
  std::optional<Vehicle> next();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble
