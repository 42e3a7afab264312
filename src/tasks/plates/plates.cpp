#include "tasks/plates/plates.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/stopwatch.h"
#include "inspect/metadata.h"
#include "tasks/plates/built_in.h"

namespace thimble::tasks {
namespace {

constexpr int kMostReadings = 3;  // Of one plate.
// A reader that moves corners was trained to read with them this far out, in the plate's widths and heights.
constexpr vision::Margin kNearEnough{0.04F, 0.1F};

// The detector's best box need not be the best plate, so it gives some to spare.
DetectOptions with_spare_boxes(DetectOptions options) {
  constexpr std::size_t kFewestBoxes = 16;
  options.nms.max_detections = std::max(options.nms.max_detections, kFewestBoxes);
  return options;
}

float stated_unread_weight(const graph::Graph& detector) {
  const std::string* text = detector.find_metadata("unread_weight");
  if (text == nullptr) return 1;
  const std::vector<double> numbers = inspect::scan_numbers(*text);
  if (numbers.size() != 1 || numbers[0] < 0 || numbers[0] > 1)
    fail("the detector's unread_weight must be a fraction from 0 to 1, not \"{}\"", *text);
  return static_cast<float>(numbers[0]);
}

// Nothing if they are good as they are, or if the shifts make no outline of them.
std::optional<vision::Quad> corrected(const vision::Quad& corners, std::span<const float> shifts) {
  if (shifts.empty()) return std::nullopt;
  const vision::Perspective perspective(corners);
  vision::Quad moved = vision::corners_of({0, 0, 1, 1});
  bool is_far = false;
  for (std::size_t i = 0; i < moved.size(); ++i) {
    const Point shift{shifts[2 * i], shifts[2 * i + 1]};
    is_far = is_far || std::abs(shift.x) > kNearEnough.x || std::abs(shift.y) > kNearEnough.y;
    moved[i] = perspective(moved[i].x + shift.x, moved[i].y + shift.y);
  }
  return is_far && vision::is_outline_of(moved, vision::box_around(moved)) ? std::optional(moved) : std::nullopt;
}

vision::Box clipped(const vision::Box& box, vision::Size picture) {
  const auto across = [&](float x) { return std::clamp(x, 0.0F, static_cast<float>(picture.width)); };
  const auto down = [&](float y) { return std::clamp(y, 0.0F, static_cast<float>(picture.height)); };
  return {across(box.x1), down(box.y1), across(box.x2), down(box.y2)};
}

// Part of a long plate can pass for a short one, and overlaps the whole too little for suppression.
bool is_same_plate(const vision::Box& a, const vision::Box& b) {
  constexpr float kMostlyInside = 0.8F;
  return vision::shared_area(a, b) > kMostlyInside * std::min(a.area(), b.area());
}

// Four key points or a rotated box are taken for the plate's corners, if they look like them.
std::optional<vision::Quad> stated_corners(const vision::Shapes& shapes, std::size_t object, const vision::Box& box) {
  vision::Quad points;
  if (shapes.kind() == vision::Shapes::Kind::angle) {
    points = shapes.corners(object);
  } else if (shapes.key_point_count() == std::ssize(points)) {
    for (int i = 0; i < std::ssize(points); ++i) {
      const KeyPoint point = shapes.key_point(object, i);
      points[i] = {point.x, point.y};
    }
  } else {
    return std::nullopt;
  }
  const vision::Quad corners = vision::in_reading_order(points);
  return vision::is_outline_of(corners, box) ? std::optional(corners) : std::nullopt;
}

}  // namespace

PlateNetworks load_plate_networks(const std::optional<std::string>& detector,
                                  const std::optional<std::string>& reader) {
  return {model::load_network(detector ? *detector : built_in_plate_detector()),
          model::load_network(reader ? *reader : built_in_plate_reader())};
}

PlateTask::PlateTask(const Context& context, const PlateNetworks& networks, const PlateOptions& options)
    : least_score_(options.detect.confidence),
      most_plates_(options.detect.nms.max_detections),
      unread_weight_(std::max(stated_unread_weight(networks.detector->graph), options.least_unread_weight)),
      detect_(context, networks.detector, with_spare_boxes(options.detect)),
      text_(context, networks.reader, options.text),
      warnings_(options.text.pattern.warnings()),
      cutter_(text_.crop_style()),
      crops_claim_(context.ledger(), "plates", budget::Hold::standing,
                   cutter_.memory_bytes() + detect_.most_detections() * (sizeof(Sighting) + sizeof(PlateOutline))) {
  detect_.expect_second_pass();
  warnings_.insert(warnings_.end(), detect_.assumptions().begin(), detect_.assumptions().end());
}

void PlateTask::list_sightings(std::span<const Detection> detections) {
  sightings_.clear();
  sightings_.reserve(detections.size());
  outlines_.clear();
  outlines_.reserve(detections.size());
  for (std::size_t object = 0; object < detections.size(); ++object) {
    const Detection& found = detections[object];
    const vision::Box box{found.x1, found.y1, found.x2, found.y2};
    sightings_.push_back({box, found.score});
    outlines_.push_back({box, stated_corners(detect_.shapes(), object, box)});
  }
}

void PlateTask::read(std::size_t in_pass, vision::Size picture, Sighting& sighting) {
  vision::Quad corners = cutter_.corners(in_pass);
  for (int readings = 1;; ++readings) {
    sighting.reading = text_.read(cutter_.crop(in_pass, corners));
    const std::optional<vision::Quad> better = corrected(corners, text_.corner_shifts());
    if (!better || readings == kMostReadings) break;
    corners = *better;
  }
  if (!sighting.reading.looks_like_registration) {
    sighting.score *= unread_weight_;
  } else if (text_.crop_style().moves_corners) {
    sighting.box = clipped(vision::box_around(corners), picture);
  }
}

void PlateTask::keep_best(float least_score) {
  // An insertion sort keeps the detector's order among equals, and allocates nothing.
  for (auto next = sightings_.begin(); next != sightings_.end(); ++next)
    std::rotate(std::ranges::upper_bound(sightings_.begin(), next, next->score, std::greater(), &Sighting::score), next,
                next + 1);
  std::size_t kept = 0;
  for (Sighting& each : sightings_) {
    const auto is_same = [&](const Sighting& better) { return is_same_plate(better.box, each.box); };
    if (each.score <= least_score || kept == most_plates_) break;
    if (std::ranges::none_of(std::span(sightings_).first(kept), is_same)) std::swap(sightings_[kept++], each);
  }
  sightings_.resize(kept);
}

std::span<const Sighting> PlateTask::find(const PictureSource& source, std::optional<float> confidence) {
  list_sightings(detect_.find(source, confidence));
  const Stopwatch reading;
  for (std::size_t first = 0, end = 0; first < sightings_.size(); first = end) {
    cutter_.begin_pass();
    while (end < outlines_.size() && cutter_.add(outlines_[end], source.size())) ++end;
    cutter_.cut(*source.full_rows());
    for (std::size_t i = first; i < end; ++i) read(i - first, source.size(), sightings_[i]);
  }
  keep_best(confidence.value_or(least_score_));
  reading_ns_ = reading.elapsed_ns();
  return sightings_;
}

}  // namespace thimble::tasks
