#include "streams/vehicle_tracker.h"

#include <algorithm>
#include <cmath>

#include "vision/assignment.h"

namespace thimble::streams {
namespace {

constexpr float kSure = 0.85F;
constexpr int kLeastSightings = 3;  // Fewer are a flicker of the detector, unless they are surely read.
constexpr int kLeastMissedFrames = 3;
constexpr double kPatienceSeconds = 2;  // How long an early report waits for a doubtful reading to become sure.
// How far a plate may be from where it was expected, in its own widths. It is twice that until its speed is known.
constexpr float kReach = 1;
constexpr float kPlausible = 0.5F;
constexpr float kNoMatch = INFINITY;
// Two readings of at least this length that differ in one place at most are one plate, wherever they are.
constexpr std::size_t kTellingLength = 5;
// So many differences prove another plate: fewer between sure readings than between plausible ones.
constexpr std::size_t kEditsBetweenSure = 3;
constexpr std::size_t kEditsBetweenPlausible = 4;
// A plate's height changes by less than this factor from one sighting to the next.
constexpr float kMostGrowth = 2.5F;
// A view's quality rises with its width up to this, beyond which readers gain little.
constexpr float kAmpleWidthPixels = 120;
// A plate at the frame's edge counts for so little that any whole view beats it.
constexpr float kQualityAtEdge = 0.02F;
// So that the clearest of views that are all unread can still be told.
constexpr float kClarityOfUnread = 0.1F;

float centre_x(const vision::Box& box) { return (box.x1 + box.x2) / 2; }
float centre_y(const vision::Box& box) { return (box.y1 + box.y2) / 2; }

// A plate at the edge may be partly outside, and then reads as a shorter one.
bool is_clear_of_edge(const vision::Box& box, vision::Size frame) {
  const float border = box.height() / 4;
  return box.x1 > border && box.y1 > border / 2 && box.x2 < static_cast<float>(frame.width) - border &&
         box.y2 < static_cast<float>(frame.height) - border / 2;
}

}  // namespace

float VehicleTracker::mismatch(const Track& track, const tasks::Sighting& sighting, bool is_whole,
                               double seconds) const {
  const auto elapsed = static_cast<float>(std::min(seconds - track.vehicle.last_seen.seconds, options_.gap_seconds));
  const float moved_x = centre_x(sighting.box) - centre_x(track.box);
  const float moved_y = centre_y(sighting.box) - centre_y(track.box);
  // It has either kept its speed or stopped.
  const float pixels = std::min(std::hypot(moved_x - track.speed_x * elapsed, moved_y - track.speed_y * elapsed),
                                std::hypot(moved_x, moved_y));
  // After a gap, a small plate far from a large one is the next vehicle.
  const auto [narrower, wider] = std::minmax({track.box.width(), sighting.box.width()});
  const float width = std::max(track.missed_frames > 1 ? narrower : wider, 1.0F);
  const float distance = pixels / width / (track.vehicle.sightings == 1 ? 2.0F : 1.0F);

  const tasks::PlateText& known = track.vehicle.plate;
  const tasks::PlateText& seen = sighting.reading;
  if (!known.text.empty() && !seen.text.empty()) {
    const std::size_t edits = text_distance(known.text, seen.text);
    const std::size_t shorter = std::min(known.text.size(), seen.text.size());
    if (edits <= 1 && shorter >= kTellingLength)
      return std::min(distance, kReach) - kReach + static_cast<float>(edits) / 2;
    // The next vehicle of a queue can stand just where the last one did.
    const float confidence = is_whole && track.is_whole ? std::min(known.confidence, seen.confidence) : 0;
    if ((confidence >= kSure && edits >= kEditsBetweenSure) ||
        (confidence >= kPlausible && edits >= kEditsBetweenPlausible))
      return kNoMatch;
  }
  const float growth = std::max(sighting.box.height(), 1.0F) / std::max(track.box.height(), 1.0F);
  return distance <= kReach && growth > 1 / kMostGrowth && growth < kMostGrowth ? distance : kNoMatch;
}

std::vector<VehicleTracker::Track*> VehicleTracker::match(std::span<const tasks::Sighting> sightings,
                                                          vision::Size frame, double seconds) {
  const auto cost = [&](int row, int column) {
    const tasks::Sighting& sighting = sightings[column];
    if (tracks_[row].vehicle.sightings == 0) return kNoMatch;
    return mismatch(tracks_[row], sighting, is_clear_of_edge(sighting.box, frame), seconds);
  };
  vision::Assignment assignment(std::max(tracks_.size(), sightings.size()));
  const std::span<const int> columns = assignment.solve(
      static_cast<int>(tracks_.size()), static_cast<int>(sightings.size()), cost, std::nextafter(kReach, kNoMatch));
  std::vector<Track*> matches(sightings.size(), nullptr);
  for (std::size_t row = 0; row < columns.size(); ++row) {
    if (columns[row] != vision::Assignment::kUnpaired) matches[columns[row]] = &tracks_[row];
  }
  return matches;
}

// When all are taken, the one unseen for longest makes way. Null if all are in view.
VehicleTracker::Track* VehicleTracker::open_track(Moment now, Report report) {
  auto track = std::ranges::find(tracks_, 0, [](const Track& each) { return each.vehicle.sightings; });
  if (track == tracks_.end() && tracks_.size() < kMostTracks) track = tracks_.emplace(track);
  if (track == tracks_.end()) {
    track = std::ranges::max_element(tracks_, {}, &Track::missed_frames);
    if (track->missed_frames == 0) return nullptr;
    close(*track, report);
  }
  track->vehicle.first_seen = now;
  return &*track;
}

void VehicleTracker::follow(Track& track, const tasks::Sighting& sighting, Moment now, vision::Size frame,
                            KeepCrop keep_crop) {
  Vehicle& vehicle = track.vehicle;
  const auto elapsed = static_cast<float>(now.seconds - vehicle.last_seen.seconds);
  if (vehicle.sightings > 0 && elapsed > 0) {
    const float share = vehicle.sightings == 1 ? 1 : 0.5F;
    track.speed_x = std::lerp(track.speed_x, (centre_x(sighting.box) - centre_x(track.box)) / elapsed, share);
    track.speed_y = std::lerp(track.speed_y, (centre_y(sighting.box) - centre_y(track.box)) / elapsed, share);
  }
  track.box = sighting.box;
  track.missed_frames = 0;
  vehicle.last_seen = now;
  ++vehicle.sightings;

  const bool is_whole = is_clear_of_edge(sighting.box, frame);
  const float quality = (is_whole ? 1 : kQualityAtEdge) * std::min(sighting.box.width() / kAmpleWidthPixels, 1.0F);
  track.is_whole = track.is_whole || is_whole;
  if (!track.is_reported) {
    track.votes.add(sighting.reading, quality);
    vehicle.plate = track.votes.winner();
    const float clarity = quality * sighting.score * (kClarityOfUnread + sighting.reading.confidence);
    if (clarity <= track.best_clarity) return;
    track.best_clarity = clarity;
    vehicle.best = sighting;
    vehicle.best_seen = now;
    keep_crop(sighting, vehicle.crop);
  }
}

bool VehicleTracker::is_settled(const Track& track) const {
  const Vehicle& vehicle = track.vehicle;
  if (!track.is_whole || vehicle.plate.confidence < options_.least_confidence) return false;
  if (track.votes.count(vehicle.plate.text) < kLeastSightings) return false;
  return vehicle.plate.confidence >= kSure ||
         vehicle.last_seen.seconds - vehicle.first_seen.seconds >= kPatienceSeconds;
}

// Also notes the visit.
bool VehicleTracker::is_repeat(const Vehicle& vehicle) {
  const std::string& text = vehicle.plate.text;
  if (text.empty() || options_.repeat_seconds <= 0) return false;
  auto visit = std::ranges::find_if(visits_, [&](const Visit& each) {
    return each.text.size() == text.size() && text_distance(each.text, text) == 0;
  });
  const bool is_recent =
      visit != visits_.end() && vehicle.first_seen.seconds - visit->last_seconds <= options_.repeat_seconds;
  if (visit == visits_.end()) {
    visit = visits_.size() < kMostRemembered ? visits_.emplace(visit)
                                             : std::ranges::min_element(visits_, {}, &Visit::last_seconds);
  }
  *visit = {text, vehicle.last_seen.seconds};
  return is_recent;
}

void VehicleTracker::announce(Track& track, Report report) {
  Vehicle& vehicle = track.vehicle;
  track.is_reported = true;
  if (vehicle.plate.confidence < options_.least_confidence) vehicle.plate = {};
  if (is_repeat(vehicle)) return;
  vehicle.number = ++reported_;
  report(vehicle);
}

void VehicleTracker::close(Track& track, Report report) {
  const Vehicle& vehicle = track.vehicle;
  const bool is_real = vehicle.sightings >= kLeastSightings ||
                       (vehicle.sightings > 1 && track.is_whole && vehicle.plate.confidence >= kSure);
  if (track.is_reported) {
    is_repeat(vehicle);
  } else if (is_real) {
    announce(track, report);
  }
  track = {};
}

void VehicleTracker::update(Moment now, vision::Size frame, std::span<const tasks::Sighting> sightings,
                            KeepCrop keep_crop, Report report) {
  for (Track& track : tracks_) {
    if (track.vehicle.sightings == 0) continue;
    const bool is_overdue = now.seconds - track.vehicle.last_seen.seconds > options_.gap_seconds;
    if (is_overdue && track.missed_frames >= kLeastMissedFrames) close(track, report);
    track.missed_frames += track.vehicle.sightings > 0 ? 1 : 0;
  }
  const std::vector<Track*> matches = match(sightings, frame, now.seconds);
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    if (matches[i] != nullptr) follow(*matches[i], sightings[i], now, frame, keep_crop);
  }
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    const auto covers = [&](const Track& track) {
      return track.vehicle.sightings > 0 && track.missed_frames == 0 &&
             vision::shared_area(track.box, sightings[i].box) > 0;
    };
    // A second box on a plate that is being followed is no second vehicle.
    if (matches[i] != nullptr || std::ranges::any_of(tracks_, covers)) continue;
    if (Track* track = open_track(now, report)) follow(*track, sightings[i], now, frame, keep_crop);
  }
  for (Track& track : tracks_) {
    if (options_.reports_early && !track.is_reported && is_settled(track)) announce(track, report);
  }
}

void VehicleTracker::pass_still_time(double seconds) {
  for (Track& track : tracks_) {
    if (track.vehicle.sightings == 0 || track.missed_frames > 0) continue;
    track.vehicle.last_seen.seconds += seconds;
    track.speed_x = track.speed_y = 0;
  }
}

bool VehicleTracker::is_unsettled() const {
  return std::ranges::any_of(tracks_, [&](const Track& track) {
    const Vehicle& vehicle = track.vehicle;
    if (vehicle.sightings == 0) return false;
    // More views of a plate that stands unread would read no better.
    const bool is_new = vehicle.sightings < kLeastSightings ||
                        vehicle.last_seen.seconds - vehicle.first_seen.seconds < kPatienceSeconds;
    return track.missed_frames > 0 || (is_new && !track.is_reported && !is_settled(track));
  });
}

void VehicleTracker::finish(Report report) {
  std::ranges::sort(tracks_, {}, [](const Track& track) { return track.vehicle.first_seen.frame; });
  for (Track& track : tracks_) close(track, report);
}

}  // namespace thimble::streams
