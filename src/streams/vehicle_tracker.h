// Follows plates from frame to frame of one camera, and reports each vehicle once. Its memory is bounded, however
// long it runs.
//
// Each plate in view has a track. A frame's sightings are paired with the tracks at the least total cost, as in
// vision/tracker.h. A plate can move by more than its size between two frames, so the cost is not an overlap but the
// distance from where the track was expected, and readings that agree or clearly differ overrule it. A track gathers
// its readings as votes. It is reported when it has gone, or with `reports_early` once the vote is sure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "streams/plate_votes.h"
#include "tasks/plates/sighting.h"
#include "vision/crops.h"

namespace thimble::streams {

struct Moment {
  std::int64_t frame = 0;
  double seconds = 0;  // On any clock that does not go back.
};

struct Vehicle {
  std::int64_t number = 0;  // From 1, in the order of reporting.
  tasks::PlateText plate;   // Unread if no reading reached the least confidence.
  Moment first_seen;
  Moment last_seen;  // So far, if it is reported early.
  std::int64_t sightings = 0;
  tasks::Sighting best;  // The clearest view.
  Moment best_seen;
  vision::Crop crop;  // Whatever the caller made of that view.
};

struct TrackerOptions {
  // Report a vehicle as soon as its plate is sure, as a barrier needs, and not when it has gone.
  bool reports_early = false;
  float least_confidence = 0.5F;
  double gap_seconds = 1.5;    // A plate that is unseen for longer has gone.
  double repeat_seconds = 20;  // A registration that comes back within this time is the same visit.
};

class VehicleTracker {
 public:
  static constexpr std::size_t kMostTracks = 16;
  static constexpr std::size_t kMostRemembered = 64;
  // Crops aside.
  static constexpr std::size_t kMemoryBytes = std::size_t{64} * 1024;

  using Report = FunctionRef<void(const Vehicle&)>;
  // Called when a sighting is its vehicle's clearest yet.
  using KeepCrop = FunctionRef<void(const tasks::Sighting&, vision::Crop&)>;

  explicit VehicleTracker(const TrackerOptions& options) : options_(options) { tracks_.reserve(kMostTracks); }

  // Call it for every frame, with or without plates. `sightings` are best first.
  void update(Moment now, vision::Size frame, std::span<const tasks::Sighting> sightings, KeepCrop keep_crop,
              Report report);

  // Reports what is still in view, when the video ends or the camera is lost.
  void finish(Report report);

  // For a motion gate: frames were skipped for so long, in which the plates in view stayed where they were.
  void pass_still_time(double seconds);
  // Whether the next frame could decide something: a plate is out of sight but has not gone, or is new and unsure.
  bool is_unsettled() const;

 private:
  struct Track {
    Vehicle vehicle;
    PlateVotes votes;
    vision::Box box;
    float speed_x = 0;  // Pixels a second.
    float speed_y = 0;
    float best_clarity = -1;
    int missed_frames = 0;
    bool is_whole = false;  // Whether it has ever been seen clear of the frame's edge.
    bool is_reported = false;
  };

  struct Visit {
    std::string text;
    double last_seconds = 0;
  };

  float mismatch(const Track& track, const tasks::Sighting& sighting, bool is_whole, double seconds) const;
  std::vector<Track*> match(std::span<const tasks::Sighting> sightings, vision::Size frame, double seconds);
  Track* open_track(Moment now, Report report);
  void follow(Track& track, const tasks::Sighting& sighting, Moment now, vision::Size frame, KeepCrop keep_crop);
  bool is_settled(const Track& track) const;
  bool is_repeat(const Vehicle& vehicle);
  void announce(Track& track, Report report);
  void close(Track& track, Report report);

  const TrackerOptions options_;
  std::vector<Track> tracks_;  // One without sightings is free.
  std::vector<Visit> visits_;
  std::int64_t reported_ = 0;
};

}  // namespace thimble::streams
