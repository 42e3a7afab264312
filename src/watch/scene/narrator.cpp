#include "watch/scene/narrator.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace thimble::watch {
namespace {

constexpr int kSightingsToTrust = 3;
// A reading is acted on after two like ones at this confidence, or after three and a short wait for a better one.
constexpr float kSure = 0.85F;
constexpr double kPatienceSeconds = 0.6;
// It must still be that plate which is in view.
constexpr double kFreshReadingSeconds = 1;
// A car that was parked unread at night does not arrive at dawn.
constexpr double kLongestApproachSeconds = 60;
// What is seen so soon after the start was there already.
constexpr double kOpeningSeconds = 1;
// A place must be so far from a line, in the subject's shorter sides, to be on one side of it.
constexpr float kLineMargin = 0.15F;
constexpr float kGrowthForNewPictures = 1.3F;

bool has_stood(const Subject& subject, double seconds) { return subject.movement.still_seconds() >= seconds; }

}  // namespace

Narrator::Narrator(const NarratorOptions& options, Layout layout, Hooks hooks)
    : options_(options), hooks_(std::move(hooks)), subjects_(options.reads_plates) {
  set_layout(std::move(layout));
}

void Narrator::set_layout(Layout layout) {
  layout_ = std::move(layout);
  // Objects have no arrivals, so with nothing drawn their events are those of the whole picture.
  if (!options_.reads_plates && layout_.zones.empty() && layout_.lines.empty())
    layout_.zones.push_back({"", {{{0, 0}, {1, 0}, {1, 1}, {0, 1}}}});
  for (Subject& subject : subjects_.all()) {
    Story& story = subject.story;
    story.zones.clear();
    story.sides.assign(layout_.lines.size(), 0);
    for (const Zone& zone : layout_.zones) {
      const bool is_inside = story.is_placed && zone.area.contains(place_of(subject));
      story.zones.push_back({is_inside, is_inside && zone.wait_seconds && has_stood(subject, *zone.wait_seconds)});
    }
  }
}

bool Narrator::is_read(const Subject& subject) const {
  return !subject.plate.text.empty() && subject.plate.confidence >= options_.least_text_confidence &&
         subject.votes.count(subject.plate.text) >= 2;
}

bool Narrator::is_sure(const Subject& subject) const {
  if (!is_read(subject) || seconds_ - subject.read_seconds > kFreshReadingSeconds) return false;
  const bool has_waited = seconds_ - subject.story.readable_seconds.value_or(seconds_) >= kPatienceSeconds;
  return subject.plate.confidence >= kSure ||
         (has_waited && subject.votes.count(subject.plate.text) >= kSightingsToTrust);
}

// Of one vehicle's marks, the one that is most like its plate speaks for all.
bool Narrator::speaks(Subject& subject) {
  const auto rank = [&](const Subject& each) {
    return std::tuple(is_listed(each), is_read(each), each.story.is_introduced, each.mean_score, -each.id);
  };
  bool has_company = false;
  bool is_outranked = false;
  for (const Subject& other : subjects_.all()) {
    if (other.id == subject.id || other.vehicle != subject.vehicle || other.sightings < kSightingsToTrust) continue;
    has_company = true;
    is_outranked = is_outranked || rank(other) > rank(subject);
  }
  // Lettering can stay in view after the plate has gone.
  if (has_company || subject.vehicle == subject.id || is_listed(subject))
    subject.story.is_outranked = is_outranked || (!has_company && subject.story.is_outranked && !is_read(subject));
  return !subject.story.is_outranked;
}

// An object is where it touches the ground.
Point Narrator::place_of(const Subject& subject) const {
  const vision::Box& box = subject.movement.box();
  return {(box.x1 + box.x2) / 2 / aspect_, options_.reads_plates ? (box.y1 + box.y2) / 2 : box.y2};
}

std::string Narrator::zone_of(const Subject& subject) const {
  const auto inside = std::ranges::find(subject.story.zones, true, &Story::InZone::is_inside);
  return inside == subject.story.zones.end() ? "" : layout_.zones[inside - subject.story.zones.begin()].name;
}

void Narrator::tell(EventKind kind, Subject& subject, Event event) {
  if (!speaks(subject)) return;
  event.kind = kind;
  event.subject = subject.vehicle;
  event.score = subject.seen.score;
  event.box = subject.seen.box;
  event.motion = subject.movement.motion();
  if (event.zone.empty() && kind != EventKind::crossed) event.zone = zone_of(subject);
  if (options_.reads_plates) {
    // A doubtful reading must not be taken for a listed one.
    const bool has_text =
        kind == EventKind::arrived ? !subject.story.arrived_as.value_or("").empty() : is_read(subject);
    event.text = has_text ? subject.plate.text : "";
    event.text_confidence = has_text ? subject.plate.confidence : 0;
  }
  event.pictures = subject.is_in_view ? hooks_.take_pictures(subject.seen.box) : subject.story.pictures;
  subject.story.is_introduced = true;
  hooks_.tell(std::move(event), subject);
}

void Narrator::note_step(Subject& subject) const {
  Story& story = subject.story;
  if (subject.step == Motion::leaving) {
    story.approach_seconds.reset();
    if (!std::exchange(story.is_leaving, true)) story.retreat_seconds = seconds_;
  } else if (subject.step == Motion::approaching) {
    story.approach_seconds = seconds_;
    if (!std::exchange(story.is_leaving, false)) return;
    // This could be another vehicle by now, so it is read afresh.
    story.retreat_seconds.reset();
    story.arrived_as.reset();
    story.readable_seconds.reset();
    subject.votes = {};
    subject.plate = {};
  }
}

void Narrator::follow_lines(Subject& subject, Point place) {
  Story& story = subject.story;
  const vision::Box& box = subject.movement.box();
  for (std::size_t index = 0; index < layout_.lines.size(); ++index) {
    const Line& line = layout_.lines[index];
    const Point along{(line.to.x - line.from.x) * aspect_, line.to.y - line.from.y};
    const float length = std::hypot(along.x, along.y);
    // Positive on the right of someone who walks along the line in the picture.
    const auto right_of = [&](Point p) {
      return (along.x * (p.y - line.from.y) - along.y * (p.x - line.from.x) * aspect_) / length;
    };
    const auto share_along = [&](Point p) {
      return (along.x * (p.x - line.from.x) * aspect_ + along.y * (p.y - line.from.y)) / (length * length);
    };
    const float distance = right_of(place);
    if (std::abs(distance) < kLineMargin * std::min(box.width(), box.height())) continue;
    const int side = distance > 0 ? 1 : -1;
    if (std::exchange(story.sides[index], side) != -side) continue;
    const float before = right_of(story.placed_at);
    const float part = before * distance < 0 ? before / (before - distance) : 0;
    const float where = std::lerp(share_along(story.placed_at), share_along(place), part);
    if (where >= 0 && where <= 1)
      tell(EventKind::crossed, subject, {.line = line.name, .side = side > 0 ? "right" : "left"});
  }
}

// The place of what stands is not looked at again, so jitter on a zone's border tells nothing.
void Narrator::follow_places(Subject& subject) {
  Story& story = subject.story;
  const bool is_new = !std::exchange(story.is_placed, true);
  const bool was_there =
      is_new && (options_.reads_plates ? !subject.movement.has_moved()
                                       : subject.first_seconds - opened_seconds_.value_or(0) < kOpeningSeconds);
  const bool moves = is_new || subject.movement.motion() != Motion::standing;
  const bool may_wait = !options_.reads_plates || subject.movement.has_moved() || is_read(subject);
  const Point place = place_of(subject);
  for (std::size_t index = 0; index < layout_.zones.size(); ++index) {
    const Zone& zone = layout_.zones[index];
    Story::InZone& state = story.zones[index];
    if (moves && zone.area.contains(place) != state.is_inside) {
      state = {!state.is_inside};
      const EventKind kind = !state.is_inside ? EventKind::exited : was_there ? EventKind::present : EventKind::entered;
      if (!was_there || !options_.reads_plates) tell(kind, subject, {.zone = zone.name});
    }
    story.has_been_in_zone = story.has_been_in_zone || state.is_inside;
    if (may_wait && state.is_inside && zone.wait_seconds && has_stood(subject, *zone.wait_seconds) &&
        !std::exchange(state.has_waited, true))
      tell(EventKind::waiting, subject, {.zone = zone.name});
  }
  if (!moves) return;
  follow_lines(subject, place);
  story.placed_at = place;
}

void Narrator::tell_arrival(Subject& subject) {
  Story& story = subject.story;
  if (!story.approach_seconds || seconds_ - *story.approach_seconds > kLongestApproachSeconds) return;
  if (!layout_.zones.empty() && std::ranges::count(story.zones, true, &Story::InZone::is_inside) == 0) return;
  const bool is_sure_now = is_sure(subject);
  const bool is_listed_now = is_sure_now && is_listed(subject);
  const auto is_news = [&](const Subject& told) {
    const std::optional<std::string>& text = told.story.arrived_as;
    return !text || (is_sure_now && text->empty()) ||
           (is_listed_now && !told.story.arrived_listed && *text != subject.plate.text);
  };
  const auto has_told_it = [&](const Subject& each) { return each.vehicle == subject.vehicle && !is_news(each); };
  if (!is_sure_now && !has_stood(subject, options_.unread_seconds)) return;
  if (std::ranges::any_of(subjects_.all(), has_told_it) || !speaks(subject)) return;
  story.arrived_as = is_sure_now ? subject.plate.text : "";
  story.arrived_listed = is_listed_now;
  story.pictures.reset();
  tell(EventKind::arrived, subject);
}

void Narrator::follow_visit(Subject& subject) {
  Story& story = subject.story;
  if (is_read(subject) && !story.readable_seconds) story.readable_seconds = seconds_;
  tell_arrival(subject);
  if (!layout_.zones.empty() && !story.has_been_in_zone) return;
  if (story.retreat_seconds && (is_sure(subject) || seconds_ - *story.retreat_seconds >= options_.unread_seconds)) {
    story.retreat_seconds.reset();
    tell(EventKind::leaving, subject);
  }
  // Something that never moves and cannot be read is a sign or a grating, and no vehicle.
  if (!story.is_introduced && !story.approach_seconds && has_stood(subject, Movement::kStillSeconds) &&
      is_sure(subject))
    tell(EventKind::present, subject);
}

// One that drives through unread is told of only when it has gone, so its pictures must be taken before.
void Narrator::keep_pictures(Subject& subject) {
  Story& story = subject.story;
  const float width = subject.seen.box.width();
  if (!story.approach_seconds || story.arrived_as || width < kGrowthForNewPictures * story.pictured_width) return;
  const auto pictured =
      std::ranges::count_if(subjects_.all(), [](const Subject& each) { return each.story.pictures != nullptr; });
  if (!story.pictures && std::cmp_greater_equal(pictured, kMostPictured)) return;
  story.pictures = hooks_.take_pictures(subject.seen.box);
  story.pictured_width = width;
}

void Narrator::conclude(Subject& subject, bool has_gone) {
  Story& story = subject.story;
  if (!story.is_placed) return;
  const bool is_of_interest = layout_.zones.empty() || story.has_been_in_zone;
  const auto has_arrived = [&](const Subject& each) {
    return each.vehicle == subject.vehicle && each.story.arrived_as;
  };
  if (is_of_interest && story.approach_seconds && std::ranges::none_of(subjects_.all(), has_arrived)) {
    story.arrived_as = "";
    tell(EventKind::arrived, subject);
  }
  if (is_of_interest && story.retreat_seconds) tell(EventKind::leaving, subject);
  for (std::size_t index = 0; has_gone && story.is_introduced && index < story.zones.size(); ++index) {
    if (std::exchange(story.zones[index].is_inside, false))
      tell(EventKind::exited, subject, {.zone = layout_.zones[index].name});
  }
}

void Narrator::narrate(Subject& subject) {
  subject.story.zones.resize(layout_.zones.size());
  subject.story.sides.resize(layout_.lines.size());
  if (options_.reads_plates) note_step(subject);
  // A plate's first events wait until it shows whether it moves.
  const bool is_undecided =
      options_.reads_plates && !subject.movement.has_moved() && !has_stood(subject, Movement::kStillSeconds);
  if (!subject.story.is_placed && (is_undecided || subject.sightings < kSightingsToTrust)) return;
  follow_places(subject);
  if (!options_.reads_plates) return;
  follow_visit(subject);
  keep_pictures(subject);
}

void Narrator::add(std::span<const Seen> seen, double seconds, float aspect) {
  seconds_ = seconds;
  aspect_ = aspect;
  if (!opened_seconds_) opened_seconds_ = seconds;
  unmasked_.clear();
  for (const Seen& each : seen) {
    const Point centre{(each.box.x1 + each.box.x2) / 2, (each.box.y1 + each.box.y2) / 2};
    if (each.box.width() > 0 && each.box.height() > 0 && !layout_.is_masked(centre)) unmasked_.push_back(each);
  }
  subjects_.update(unmasked_, seconds, aspect, layout_.approach);
  for (Subject& subject : subjects_.all()) {
    if (subject.is_in_view) narrate(subject);
    if (subject.has_ended) conclude(subject, true);
  }
}

void Narrator::interrupt(bool is_final) {
  opened_seconds_.reset();
  subjects_.end(is_final);
  for (Subject& subject : subjects_.all()) {
    if (subject.has_ended) conclude(subject, false);
  }
}

bool Narrator::is_unsettled() const {
  return std::ranges::any_of(subjects_.all(), [&](const Subject& subject) {
    if (subject.has_ended) return false;
    if (subject.is_in_view ? !has_stood(subject, Movement::kStillSeconds) : !subject.movement.is_parked()) return true;
    const Story& story = subject.story;
    const bool is_awaited = story.retreat_seconds || (story.approach_seconds && !story.arrived_as);
    return subject.is_in_view && is_awaited && !has_stood(subject, 2 * options_.unread_seconds);
  });
}

}  // namespace thimble::watch
