#include "inspect/head/box_probe.h"

#include <algorithm>
#include <cmath>

#include "inspect/head/graph_facts.h"

namespace thimble::inspect {
namespace {

using Logits = Tracer::Logits;
using Four = std::array<double, 4>;

// In cells. Some families rest at their cell's centre, and some at its corner.
constexpr double kMostMiss = 0.75;
constexpr double kExact = 0.1;
// A planted box has no cell, so this much of the picture counts as one.
constexpr double kQueryCell = 0.04;

// How far the centre is from where it should be, in cells. Not a number for a box that is inside out.
double miss(const BoxReading& reading, const Four& values, const std::array<double, 2>& centre,
            const std::array<double, 2>& cell, std::array<int, 2> input_size) {
  double worst = 0;
  for (int axis = 0; axis < 2; ++axis) {
    const int field = reading.y_first ? 1 - axis : axis;
    const double unit = reading.in_fractions ? 1 : input_size[axis];
    const double first = values[field] / unit;
    const double size = values[field + 2] / unit - (reading.form == BoxForm::corners ? first : 0);
    if (!(size >= -kExact * cell[axis])) return NAN;
    const double middle = reading.form == BoxForm::centres ? first : first + size / 2;
    worst = std::max(worst, std::abs(middle - centre[axis]) / cell[axis]);
  }
  return worst;
}

}  // namespace

double BoxProbe::value(const Fields& fields, int field, int scene, Logits logits, bool plants_boxes) {
  tracer_.set_scene(scene);
  const std::int64_t rows = fields.rows_in(pinned_.graph.tensor(fields.tensor).shape) / batch_;
  const std::int64_t row = pinned_.selects_rows || rows == 0 ? 0 : tracer_.pick(rows);
  return tracer_.value_in(scene, {fields.tensor, fields.index(row, field)}, logits, plants_boxes);
}

std::optional<BoxProbe::Place> BoxProbe::place_of_last_value() const {
  if (tracer_.notes().planted_box)
    return Place{{LooseTracer::kPlantedBox[0], LooseTracer::kPlantedBox[1]}, {kQueryCell, kQueryCell}};
  const Element logit = tracer_.first_logit();
  if (logit.tensor == graph::kNone || tracer_.finder().producer(logit.tensor)->op != "Conv") return std::nullopt;
  const graph::Shape& map = pinned_.graph.tensor(logit.tensor).shape;
  if (map.rank() != 4) return std::nullopt;
  const Position at = position_of(logit.index, map);
  Place place{};
  for (int axis = 0; axis < 2; ++axis) {
    place.cell[axis] = 1 / static_cast<double>(map[3 - axis]);
    place.centre[axis] = (static_cast<double>(at[3 - axis]) + 0.5) * place.cell[axis];
  }
  return place;
}

std::optional<BoxReading> BoxProbe::read_box(const Fields& fields) {
  struct Seen {
    Four at_rest, raised;
    Place place;
  };
  std::array<Seen, LooseTracer::kScenes> seen{};
  bool has_exponential = false;
  for (int scene = 0; scene < LooseTracer::kScenes; ++scene) {
    for (int field = 0; field < 4; ++field) {
      seen[scene].raised[field] = value(fields, field, scene, Logits::raised, pinned_.has_queries);
      seen[scene].at_rest[field] = value(fields, field, scene, Logits::zero, pinned_.has_queries);
      const std::optional<Place> place = place_of_last_value();
      if (std::isnan(seen[scene].at_rest[field]) || !place) return std::nullopt;
      if (field == 0) seen[scene].place = *place;
      if (place->centre != seen[scene].place.centre) return std::nullopt;
      has_exponential = has_exponential || tracer_.notes().exponential;
    }
  }

  // Near the origin, zeros would pass for a box.
  const auto is_inside = [](const Seen& each) {
    return each.place.centre[0] > each.place.cell[0] || each.place.centre[1] > each.place.cell[1];
  };
  if (std::ranges::none_of(seen, is_inside)) return std::nullopt;

  // At rest a box can be so small that several readings hold. Raised logits make it grow, and where they also move it,
  // no reading holds with them. YOLOX, whose sizes are exponentials, rests half a cell off.
  const std::array<int, 2> input_size = picture_size(pinned_.graph);
  std::optional<BoxReading> best;
  int best_merit = 0;
  for (const BoxForm form : {BoxForm::corners, BoxForm::centres, BoxForm::top_left}) {
    for (const int variant : {0, 1, 2, 3}) {
      const BoxReading reading{form, variant >= 2, variant % 2 == 1};
      const auto holds = [&](Four Seen::* values, double most) {
        return std::ranges::all_of(seen, [&](const Seen& each) {
          return miss(reading, each.*values, each.place.centre, each.place.cell, input_size) <= most;
        });
      };
      if (!holds(&Seen::at_rest, kMostMiss)) continue;
      const int merit =
          1 + (holds(&Seen::raised, kMostMiss) ? 1 : 0) + (!has_exponential && holds(&Seen::at_rest, kExact) ? 2 : 0);
      if (merit > best_merit) best = reading;
      best_merit = std::max(best_merit, merit);
    }
  }
  return best;
}

bool BoxProbe::is_point(const Fields& fields, int field, bool in_fractions) {
  constexpr double kMostPointMiss = 1.01;  // YOLOv7's rest half a cell before their cell's corner.
  if (field + 2 > fields.count) return false;
  const std::array<int, 2> input_size = picture_size(pinned_.graph);
  for (int scene = 0; scene < LooseTracer::kScenes; ++scene) {
    for (int axis = 0; axis < 2; ++axis) {
      const double position = value(fields, field + axis, scene, Logits::zero) / (in_fractions ? 1 : input_size[axis]);
      const std::optional<Place> place = place_of_last_value();
      if (!place || !(std::abs(position - place->centre[axis]) <= kMostPointMiss * place->cell[axis])) return false;
    }
  }
  return true;
}

}  // namespace thimble::inspect
