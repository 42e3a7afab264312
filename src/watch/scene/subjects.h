// The plates or objects before one camera, followed from frame to frame. Its memory is bounded.
//
// Unlike streams::VehicleTracker, which counts vehicles that pass, it remembers one that stands and is then hidden, so
// that it is the same when it is seen again.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "streams/plate_votes.h"
#include "watch/scene/movement.h"

namespace thimble::watch {

// In one frame.
struct Seen {
  vision::Box box;  // In fractions of the frame.
  float score = 0;
  int class_index = 0;
  std::int64_t track = -1;  // An object's, from vision::Tracker.
  tasks::PlateText reading;
};

// What has been told of a subject. Only the Narrator uses it.
struct Story {
  struct InZone {
    bool is_inside = false;
    bool has_waited = false;
  };

  std::optional<double> approach_seconds;  // Of its last step, unless it has retreated since.
  std::optional<double> retreat_seconds;   // Of the first step of a retreat that is still to be told.
  std::optional<double> readable_seconds;
  std::optional<std::string> arrived_as;
  bool arrived_listed = false;
  bool is_leaving = false;
  bool is_introduced = false;  // By any event.
  bool is_placed = false;
  bool has_been_in_zone = false;
  bool is_outranked = false;
  std::vector<InZone> zones;
  std::vector<int> sides;  // Of each line: -1, 1, or 0 until it is known.
  Point placed_at;
  std::shared_ptr<const Pictures> pictures;
  float pictured_width = 0;
};

struct Subject {
  std::int64_t id = 0;
  Seen seen;  // The last time.
  Movement movement;
  streams::PlateVotes votes;
  tasks::PlateText plate;   // Their winner.
  double read_seconds = 0;  // When a reading last agreed with it.
  double first_seconds = 0;
  int sightings = 0;
  float mean_score = 0;
  bool is_in_view = false;
  bool has_ended = false;      // It is forgotten at the next frame.
  std::optional<Motion> step;  // That this frame has completed.
  // Marks that keep their places beside each other are on one vehicle: its plate, its lettering, a mirror.
  std::int64_t vehicle = 0;  // The id of the first of them.
  Point offset;              // From that one, in its widths.
  float size_ratio = 1;
  Story story;
};

class Subjects {
 public:
  static constexpr std::size_t kMostSubjects = 48;
  static constexpr std::size_t kMemoryBytes = kMostSubjects * 4096;

  explicit Subjects(bool are_plates) : are_plates_(are_plates) { subjects_.reserve(kMostSubjects); }

  // `aspect` is the frame's width over its height, and `seen` are best first.
  void update(std::span<const Seen> seen, double seconds, float aspect, Approach approach);
  // Ends those that are moving, or all. A camera that comes back shows only what has stood still.
  void end(bool all);

  std::span<Subject> all() { return subjects_; }
  std::span<const Subject> all() const { return subjects_; }

 private:
  float mismatch(const Subject& subject, const Seen& seen, const vision::Box& box, double seconds) const;
  void follow(Subject& subject, const Seen& seen, const vision::Box& box, double seconds, Approach approach) const;
  Subject* open(double seconds);
  void find_vehicle(Subject& subject);
  void expire(double seconds);

  const bool are_plates_;
  std::vector<Subject> subjects_;
  std::int64_t last_id_ = 0;
};

}  // namespace thimble::watch
