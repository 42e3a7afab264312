#include "watch/scene/subjects.h"

#include <algorithm>
#include <cmath>

#include "vision/assignment.h"

namespace thimble::watch {
namespace {

using vision::Box;

// How long a subject is remembered out of sight: one that moved, one that stood, and one that was only a flicker.
constexpr double kMovingMemorySeconds = 3;
constexpr double kStandingMemorySeconds = 900;
constexpr double kFlickerSeconds = 0.7;
constexpr int kLeastSightings = 3;

constexpr float kNoMatch = INFINITY;
constexpr float kMostCost = 2;
// In a plate's own widths from where it was expected.
constexpr float kReach = 1;
constexpr float kMostGrowth = 2;
constexpr std::size_t kTellingLength = 5;
constexpr float kPlausible = 0.5F;
constexpr std::size_t kEditsBetweenPlates = 3;

// In plate widths, a vehicle reaches so far to each side of its plate, and so far up or down.
constexpr Point kVehicleReach{2.6F, 5};
constexpr float kMostRatioDrift = 0.3F;

Point centre_of(const Box& box) { return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2}; }

float distance_between(const Box& a, const Box& b) {
  return std::hypot(centre_of(a).x - centre_of(b).x, centre_of(a).y - centre_of(b).y);
}

// A part of a plate is in the place of the whole.
bool share_place(const Box& a, const Box& b) { return vision::shared_area(a, b) > 0.5F * std::min(a.area(), b.area()); }

bool is_whole(const Box& fractions) {
  const float border = fractions.height() / 8;
  return fractions.x1 > border && fractions.y1 > border && fractions.x2 < 1 - border && fractions.y2 < 1 - border;
}

float size_ratio(const Subject& first, const Subject& other) {
  return other.movement.box().width() / first.movement.box().width();
}

Point offset_from(const Subject& first, const Subject& other) {
  const Box& own = first.movement.box();
  const Point there = centre_of(other.movement.box());
  return {(there.x - centre_of(own).x) / own.width(), (there.y - centre_of(own).y) / own.width()};
}

}  // namespace

float Subjects::mismatch(const Subject& subject, const Seen& seen, const Box& box, double seconds) const {
  const Box& last = subject.movement.box();
  const bool is_hidden = seconds - subject.movement.last_seconds() > kMovingMemorySeconds && !subject.is_in_view;
  if (is_hidden && !share_place(last, box)) return kNoMatch;
  // Whatever has driven up to a hidden subject's place has a better claim to it.
  const float penalty = is_hidden ? 1 : 0;
  if (!are_plates_) {
    if (seen.track == subject.seen.track) return 0;
    const bool resumes = !subject.is_in_view && subject.movement.is_parked() &&
                         seen.class_index == subject.seen.class_index &&
                         vision::intersection_over_union(last, box) > 0.5F;
    return resumes ? 1 : kNoMatch;
  }

  const float pixels =
      std::min(distance_between(subject.movement.expected_at(seconds), box), distance_between(last, box));
  const float distance = pixels / std::max(last.width(), box.width()) / (subject.sightings == 1 ? 2.0F : 1.0F);
  const tasks::PlateText& known = subject.plate;
  if (!known.text.empty() && !seen.reading.text.empty()) {
    const std::size_t edits = streams::text_distance(known.text, seen.reading.text);
    if (edits <= 1 && std::min(known.text.size(), seen.reading.text.size()) >= kTellingLength)
      return penalty + std::min(distance, kReach) / 4 - 1;
    if (edits >= kEditsBetweenPlates && std::min(known.confidence, seen.reading.confidence) >= kPlausible)
      return kNoMatch;
  }
  const float growth = box.height() / last.height();
  return distance <= kReach && growth < kMostGrowth && growth > 1 / kMostGrowth ? penalty + distance : kNoMatch;
}

void Subjects::follow(Subject& subject, const Seen& seen, const Box& box, double seconds, Approach approach) const {
  subject.seen = seen;
  subject.is_in_view = true;
  subject.sightings = std::min(subject.sightings + 1, 1'000'000);
  subject.mean_score += (seen.score - subject.mean_score) / static_cast<float>(std::min(subject.sightings, 20));
  subject.step = subject.movement.add(box, is_whole(seen.box), seconds, approach);
  // At the picture's edge a plate can be cut short, and would read as another.
  if (!are_plates_ || !is_whole(seen.box)) return;
  subject.votes.add(seen.reading, std::min(box.width(), 1.0F));
  subject.plate = subject.votes.winner();
  if (!seen.reading.text.empty() && seen.reading.text == subject.plate.text) subject.read_seconds = seconds;
}

// When all places are taken, the one that has been out of sight for longest makes way. Null if all are in view.
Subject* Subjects::open(double seconds) {
  auto place = subjects_.end();
  if (subjects_.size() < kMostSubjects) {
    place = subjects_.emplace(place);
  } else {
    place = std::ranges::min_element(subjects_, {}, [](const Subject& each) { return each.movement.last_seconds(); });
    if (place->is_in_view) return nullptr;
  }
  *place = {.id = ++last_id_, .first_seconds = seconds};
  place->vehicle = place->id;
  return &*place;
}

void Subjects::find_vehicle(Subject& subject) {
  const auto first = std::ranges::find(subjects_, subject.vehicle, &Subject::id);
  if (subject.vehicle != subject.id) {
    if (first == subjects_.end() || !first->is_in_view || !is_whole(first->seen.box) || !is_whole(subject.seen.box))
      return;
    // A windscreen is farther off than a bumper, so even one vehicle's marks drift a little.
    const Point now = offset_from(*first, subject);
    const float leeway = 0.5F + std::hypot(subject.offset.x, subject.offset.y) / 4;
    const bool has_drifted = std::hypot(now.x - subject.offset.x, now.y - subject.offset.y) > leeway ||
                             std::abs(std::log(size_ratio(*first, subject) / subject.size_ratio)) > kMostRatioDrift;
    const bool moves_alone = (subject.step && first->movement.still_seconds() >= 2 * Movement::kStillSeconds) ||
                             (first->step && subject.movement.still_seconds() >= 2 * Movement::kStillSeconds);
    if (has_drifted || moves_alone) subject.vehicle = subject.id;
    return;
  }
  if (subject.sightings > kLeastSightings) return;
  for (const Subject& other : subjects_) {
    if (other.id >= subject.id || !other.is_in_view || other.vehicle != other.id) continue;
    // A mirror is smaller than the plate, so the larger of the two gives the scale.
    const Point offset = offset_from(other, subject);
    const float scale = std::max(1.0F, size_ratio(other, subject));
    if (std::abs(offset.x) > kVehicleReach.x * scale || std::abs(offset.y) > kVehicleReach.y * scale) continue;
    subject.vehicle = other.id;
    subject.offset = offset;
    subject.size_ratio = size_ratio(other, subject);
    return;
  }
}

void Subjects::expire(double seconds) {
  for (Subject& subject : subjects_) {
    if (subject.is_in_view) continue;
    const bool has_stood = subject.movement.is_parked();
    const double memory = subject.sightings < kLeastSightings ? kFlickerSeconds
                          : has_stood                         ? kStandingMemorySeconds
                                                              : kMovingMemorySeconds;
    const auto takes_its_place = [&](const Subject& other) {
      return other.is_in_view && other.movement.still_seconds() >= Movement::kStillSeconds &&
             vision::intersection_over_union(other.movement.box(), subject.movement.box()) > 0.5F;
    };
    subject.has_ended =
        seconds - subject.movement.last_seconds() > memory || std::ranges::any_of(subjects_, takes_its_place);
  }
}

void Subjects::update(std::span<const Seen> seen, double seconds, float aspect, Approach approach) {
  std::erase_if(subjects_, [](const Subject& subject) { return subject.has_ended; });
  seen = seen.first(std::min(seen.size(), kMostSubjects));
  const auto box_of = [&](const Seen& each) {
    return Box{each.box.x1 * aspect, each.box.y1, each.box.x2 * aspect, each.box.y2};
  };
  const auto cost = [&](int row, int column) {
    return mismatch(subjects_[row], seen[column], box_of(seen[column]), seconds);
  };
  vision::Assignment assignment(kMostSubjects);
  const std::span<const int> columns =
      assignment.solve(static_cast<int>(subjects_.size()), static_cast<int>(seen.size()), cost, kMostCost);
  for (std::size_t row = 0; row < columns.size(); ++row) {
    Subject& subject = subjects_[row];
    subject.is_in_view = false;
    subject.step.reset();
    if (columns[row] != vision::Assignment::kUnpaired)
      follow(subject, seen[columns[row]], box_of(seen[columns[row]]), seconds, approach);
  }
  for (int column = 0; column < std::ssize(seen); ++column) {
    const Box box = box_of(seen[column]);
    const auto covers = [&](const Subject& each) { return each.is_in_view && share_place(each.movement.box(), box); };
    if (std::ranges::count(columns, column) > 0 || (are_plates_ && std::ranges::any_of(subjects_, covers))) continue;
    if (Subject* subject = open(seconds)) follow(*subject, seen[column], box, seconds, approach);
  }
  for (Subject& subject : subjects_) {
    if (are_plates_ && subject.is_in_view) find_vehicle(subject);
  }
  expire(seconds);
}

void Subjects::end(bool all) {
  std::erase_if(subjects_, [](const Subject& subject) { return subject.has_ended; });
  for (Subject& subject : subjects_) {
    subject.is_in_view = false;
    subject.step.reset();
    subject.has_ended = all || !subject.movement.is_parked();
  }
}

}  // namespace thimble::watch
