#include "vision/tracker.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace thimble::vision {
namespace {

constexpr std::size_t kMostTracks = 10'000;
// The least overlap of a pair in each round, as ByteTrack has them.
constexpr float kLeastStrongOverlap = 0.2F;
constexpr float kLeastWeakOverlap = 0.5F;
constexpr float kLeastTrialOverlap = 0.3F;
// Detectors waver between such as car and truck, so another class only counts against a pair.
constexpr float kOtherClassShare = 0.5F;
constexpr int kStrongCredit = 2;
constexpr int kCreditForId = 4;
// A box that overlaps a followed one by more than this is a second sight of the same object.
constexpr float kDuplicateOverlap = 0.85F;
constexpr std::uint32_t kPaired = UINT32_MAX;

Box box_of(const Detection& box) { return {box.x1, box.y1, box.x2, box.y2}; }

TrackingRules checked(const TrackingRules& rules) {
  if (!(rules.strong_score >= 0 && rules.strong_score <= 1))
    fail("the strong score must be from 0 to 1, not {}", rules.strong_score);
  if (!(rules.lost_seconds >= 0)) fail("a track cannot be lost for {} seconds", rules.lost_seconds);
  if (rules.most_tracks < 1 || rules.most_tracks > kMostTracks)
    fail("the most tracks must be from 1 to {}, not {}", kMostTracks, rules.most_tracks);
  return rules;
}

void require_sound(std::span<const Detection> boxes, double seconds) {
  if (!(seconds >= 0) || !std::isfinite(seconds)) fail("the time between two frames cannot be {} seconds", seconds);
  for (const Detection& box : boxes) {
    if (std::isfinite(box_of(box).area() + box.score)) continue;
    fail("box {} has a number that is not finite: {}, {}, {}, {} and {}", &box - boxes.data(), box.x1, box.y1, box.x2,
         box.y2, box.score);
  }
}

}  // namespace

Tracker::Tracker(const TrackingRules& rules) : rules_(checked(rules)), assignment_(rules.most_tracks) {
  tracks_.reserve(rules.most_tracks);
  round_boxes_.reserve(rules.most_tracks);
  round_tracks_.reserve(rules.most_tracks);
}

std::size_t Tracker::memory_bytes(const TrackingRules& rules, std::size_t most_boxes) {
  // The lists of a frame's boxes grow as vectors do.
  return sizeof(Tracker) + rules.most_tracks * (sizeof(Track) + 2 * sizeof(std::uint32_t) + Assignment::kBytesPerItem) +
         2 * most_boxes * (sizeof(std::int64_t) + sizeof(std::uint32_t));
}

void Tracker::list_best(std::span<const Detection> boxes) {
  unpaired_.resize(boxes.size());
  std::iota(unpaired_.begin(), unpaired_.end(), 0);
  std::ranges::sort(unpaired_, {}, [&](std::uint32_t index) { return std::pair(-boxes[index].score, index); });
  unpaired_.resize(std::min(unpaired_.size(), rules_.most_tracks));
}

void Tracker::credit(Track& track, const Detection& box, std::size_t index) {
  track.is_paired = true;
  track.unseen_seconds = 0;
  if (is_strong(box)) track.class_index = box.class_index;
  if (track.id == kNoTrack) {
    track.credit += is_strong(box) ? (is_first_frame_ ? kCreditForId : kStrongCredit) : 1;
    if (track.credit >= kCreditForId) track.id = ++last_id_;
  }
  ids_[index] = track.id;
}

void Tracker::pair(std::span<const Detection> boxes, FunctionRef<bool(const Detection&)> takes_box, Choice takes_track,
                   float least_overlap) {
  round_boxes_.clear();
  round_tracks_.clear();
  for (std::uint32_t place = 0; place < unpaired_.size(); ++place) {
    if (takes_box(boxes[unpaired_[place]])) round_boxes_.push_back(place);
  }
  for (std::uint32_t index = 0; index < tracks_.size(); ++index) {
    if (!tracks_[index].is_paired && takes_track(tracks_[index])) round_tracks_.push_back(index);
  }
  const auto cost = [&](int row, int column) {
    const Detection& box = boxes[unpaired_[round_boxes_[row]]];
    const Track& track = tracks_[round_tracks_[column]];
    const float overlap = intersection_over_union(box_of(box), track.motion.box());
    return 1 - overlap * (box.class_index == track.class_index ? 1 : kOtherClassShare);
  };
  const std::span<const int> columns = assignment_.solve(
      static_cast<int>(round_boxes_.size()), static_cast<int>(round_tracks_.size()), cost, 1 - least_overlap);
  for (std::size_t row = 0; row < columns.size(); ++row) {
    if (columns[row] == Assignment::kUnpaired) continue;
    const std::uint32_t index = std::exchange(unpaired_[round_boxes_[row]], kPaired);
    Track& track = tracks_[round_tracks_[columns[row]]];
    track.motion.correct(box_of(boxes[index]));
    credit(track, boxes[index], index);
  }
  std::erase(unpaired_, kPaired);
}

// When all places are taken, the track that has been out of sight for longest makes way.
void Tracker::start_trials(std::span<const Detection> boxes) {
  for (const std::uint32_t index : unpaired_) {
    const Box box = box_of(boxes[index]);
    const auto has_it = [&](const Track& track) {
      return track.is_paired && track.class_index == boxes[index].class_index &&
             intersection_over_union(box, track.motion.box()) > kDuplicateOverlap;
    };
    if (box.width() <= 0 || box.height() <= 0 || std::ranges::any_of(tracks_, has_it)) continue;
    if (tracks_.size() == rules_.most_tracks) {
      const auto stalest = std::ranges::max_element(
          tracks_, {}, [](const Track& track) { return std::pair(!track.is_paired, track.unseen_seconds); });
      THIMBLE_CHECK(!stalest->is_paired);  // No more boxes are listed than there are places.
      tracks_.erase(stalest);
    }
    tracks_.push_back({.motion = BoxMotion(box), .class_index = boxes[index].class_index});
    credit(tracks_.back(), boxes[index], index);
  }
}

std::span<const std::int64_t> Tracker::update(std::span<const Detection> boxes, double seconds) {
  require_sound(boxes, seconds);
  ids_.assign(boxes.size(), kNoTrack);
  list_best(boxes);
  for (Track& track : tracks_) {
    track.was_in_last_frame = std::exchange(track.is_paired, false);
    track.unseen_seconds += seconds;
  }
  // However far apart the frames are, a track is looked for in the next one.
  std::erase_if(tracks_, [&](const Track& track) {
    return !track.was_in_last_frame && (track.id == kNoTrack || track.unseen_seconds > rules_.lost_seconds);
  });
  const auto moving_seconds = static_cast<float>(std::min(seconds, std::max(rules_.lost_seconds, 1.0)));
  for (Track& track : tracks_) track.motion.advance(moving_seconds, track.was_in_last_frame);

  const auto strong = [&](const Detection& box) { return is_strong(box); };
  const auto weak = [&](const Detection& box) { return !is_strong(box); };
  const auto any = [](const Detection& /*box*/) { return true; };
  const Choice has_id = [](const Track& track) { return track.id != kNoTrack; };
  const Choice is_in_sight = [](const Track& track) { return track.id != kNoTrack && track.was_in_last_frame; };
  const Choice is_on_trial = [](const Track& track) { return track.id == kNoTrack; };
  pair(boxes, strong, has_id, kLeastStrongOverlap);
  pair(boxes, weak, is_in_sight, kLeastWeakOverlap);
  pair(boxes, any, is_on_trial, kLeastTrialOverlap);
  start_trials(boxes);
  is_first_frame_ = false;
  return ids_;
}

}  // namespace thimble::vision
