// Gives the boxes of successive frames ids that stay with their objects. Its memory is fixed when it is made.
//
// Each track predicts where its box will be, and boxes are paired with tracks at the least total cost, by their
// overlap. As in ByteTrack (Zhang and others, 2022), that is done in rounds:
//
//   1. Strong boxes, with all tracks that have an id, even those that have been out of sight for a while.
//   2. Weak boxes, with the rest of those that were in the last frame. An object that is partly hidden scores less, and
//      would otherwise be lost; where no track expects it, a weak box is more often nothing.
//   3. What is left, with the tracks that are on trial.
//
// A box that is still left starts a trial. That ends in an id at the second sighting in a row, or at the fourth if all
// were weak. The strong boxes of the very first frame get theirs at once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "thimble/detection.h"
#include "vision/assignment.h"
#include "vision/box_motion.h"

namespace thimble::vision {

struct TrackingRules {
  float strong_score = 0.5F;
  double lost_seconds = 1;  // A track that has been out of sight for longer ends.
  // The most tracks, and the most boxes of a frame that are followed, which are the best.
  std::size_t most_tracks = 300;
};

class Tracker {
 public:
  static constexpr std::int64_t kNoTrack = -1;

  // Throws Error for rules that are out of range.
  explicit Tracker(const TrackingRules& rules);
  // For frames of up to `most_boxes`.
  static std::size_t memory_bytes(const TrackingRules& rules, std::size_t most_boxes);

  // An id from 1, or kNoTrack, for each box, until the next call. Call it for every frame, with or without boxes.
  // `seconds` have passed since the last. Throws Error, and changes nothing, if a number is not finite.
  std::span<const std::int64_t> update(std::span<const Detection> boxes, double seconds);

  // Whether a track with an id was not in the last frame, and has yet to be found again or given up.
  bool is_missing_any() const {
    return std::ranges::any_of(tracks_, [](const Track& track) { return track.id != kNoTrack && !track.is_paired; });
  }

 private:
  struct Track {
    BoxMotion motion;
    std::int64_t id = kNoTrack;
    int class_index = 0;
    int credit = 0;  // Towards the end of its trial.
    double unseen_seconds = 0;
    bool was_in_last_frame = true;
    bool is_paired = false;
  };
  using Choice = bool (*)(const Track&);

  bool is_strong(const Detection& box) const { return box.score >= rules_.strong_score; }
  void list_best(std::span<const Detection> boxes);
  void pair(std::span<const Detection> boxes, FunctionRef<bool(const Detection&)> takes_box, Choice takes_track,
            float least_overlap);
  void credit(Track& track, const Detection& box, std::size_t index);
  void start_trials(std::span<const Detection> boxes);

  const TrackingRules rules_;
  std::vector<Track> tracks_;
  std::int64_t last_id_ = 0;
  bool is_first_frame_ = true;

  // For one frame.
  std::vector<std::int64_t> ids_;
  std::vector<std::uint32_t> unpaired_;  // Boxes, best first.
  std::vector<std::uint32_t> round_boxes_;
  std::vector<std::uint32_t> round_tracks_;
  Assignment assignment_;
};

}  // namespace thimble::vision
