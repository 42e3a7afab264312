#include "inspect/head/decoded.h"

#include <array>
#include <cmath>
#include <numbers>

#include "inspect/head/graph_facts.h"

namespace thimble::inspect {
namespace {

using graph::kNone;
using graph::Shape;
using graph::TensorId;
using Logits = Tracer::Logits;
using Extra = vision::ExtraFields::Kind;

constexpr std::size_t kMaxLevels = 8;
constexpr std::int64_t kMaxAnchors = 16;
constexpr std::int64_t kMaxExtraFields = 1024;

// How far the graph may be from the formulas. Its constants are float32, while the tracer computes in double.
constexpr double kScoreTolerance = 1e-6;
constexpr double kBoxTolerance = 1e-4;  // As a fraction of the value and one stride.
// A quantised graph has rounded its grid too: eight bits place 80 cells only to a sixth of a cell.
constexpr double kRoundedBoxTolerance = 0.02;
constexpr double kRoundedGridStrides = 0.4;

// The codings of key points: YOLOv8's and 11's, YOLO26's, YOLOv5-face's and YOLOv7's.
struct PointCoding {
  float gain;
  float offset;
  bool scales_with_anchors;
};
constexpr PointCoding kPointCodings[] = {{2, 0, false}, {1, 0.5F, false}, {1, 0, true}, {2, -0.5F, false}};

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

// One prediction: where its logits are, and its place in the decoded tensor.
struct Site {
  const HeadLevel& level;
  std::int64_t image, anchor, y, x;
  std::int64_t prediction;
};

// Tests one layout, with one guess at the coding of its extra fields.
class Matcher {
 public:
  Matcher(Tracer& tracer, const OutputLayout& layout, const HeadExtras& extras)
      : tracer_(tracer),
        layout_(layout),
        predictions_(layout.boxes.rows_in(shape_of(layout.boxes.tensor)) / std::max<std::int64_t>(layout.batch, 1)) {
    head_.classes = layout.scores.count;
    head_.extras = extras;
  }

  std::optional<DenseHead> match() {
    if (head_.classes < 1 || predictions_ < 1) return std::nullopt;
    std::int64_t first = 0;
    while (first < predictions_ && head_.levels.size() < kMaxLevels) {
      std::optional<HeadLevel> level = find_logits(first);
      if (!level || first + size_of(*level) > predictions_) return std::nullopt;
      if (!measure(*level, first) || !verify(*level, first)) return std::nullopt;
      first += size_of(*level);
      head_.levels.push_back(std::move(*level));
    }
    if (first != predictions_) return std::nullopt;
    head_.graph_rounds = tracer_.met_rounding();
    if (head_.coding == BoxCoding::offsets) head_.family = Family::yolox;
    return std::move(head_);
  }

 private:
  const Shape& shape_of(TensorId id) const { return tracer_.graph().tensor(id).shape; }
  const Shape& grid_of(const HeadLevel& level) const { return shape_of(level.boxes.map); }
  Extra extra_kind() const { return head_.extras.fields.kind; }
  bool has_raw_boxes() const { return layout_.form == BoxForm::offsets; }
  std::int64_t cells_of(const HeadLevel& level) const { return grid_of(level)[2] * grid_of(level)[3]; }
  std::int64_t size_of(const HeadLevel& level) const { return cells_of(level) * level.per_cell; }

  double value(const Fields& fields, int field, std::int64_t row, Logits logits) {
    return tracer_.value({fields.tensor, fields.index(row, field)}, logits);
  }
  double value(const Fields& fields, int field, const Site& site) {
    return value(fields, field, site.image * predictions_ + site.prediction, Logits::scattered);
  }
  double pixels_per_unit(int axis) const { return layout_.in_fractions ? layout_.input_size[axis] : 1; }

  LogitRange range_behind(const Fields& fields, int field, std::int64_t row) {
    const Element logit = fields ? tracer_.logit_behind({fields.tensor, fields.index(row, field)}) : Element();
    if (logit.tensor == kNone) return {};
    return {logit.tensor, static_cast<int>(position_of(logit.index, shape_of(logit.tensor))[1])};
  }

  // The maps behind a level's first prediction. Their channels tell the coding, on which all levels must agree.
  std::optional<HeadLevel> find_logits(std::int64_t first) {
    HeadLevel level{.classes = range_behind(layout_.scores, 0, first)};
    if (!level.classes) return std::nullopt;
    // A rotated box's centre depends on its angle too, but its width does not.
    level.boxes = {range_behind(layout_.boxes, extra_kind() == Extra::angle ? 2 : 0, first).map};
    level.objectness = range_behind(layout_.objectness, 0, first);
    level.extras = range_behind(layout_.extras, 0, first);
    if (!level.boxes || (layout_.objectness && !level.objectness) || (layout_.extras && !level.extras) ||
        cells_of(level) == 0) {
      return std::nullopt;
    }

    const Shape& grid = grid_of(level);
    const auto has_channels = [&](const LogitRange& range, std::int64_t channels) {
      return shape_of(range.map) == Shape{layout_.batch, channels, grid[2], grid[3]};
    };
    const auto fills_map = [&](const LogitRange& range, int channels) {
      return range.first_channel == 0 && has_channels(range, channels);
    };
    BoxCoding coding = BoxCoding::distances;
    int bins = 1;
    if (!level.objectness) {
      bins = static_cast<int>(grid[1] / kBoxFields);
      if (!fills_map(level.boxes, kBoxFields * bins) || !fills_map(level.classes, head_.classes)) return std::nullopt;
      if (level.extras && !fills_map(level.extras, layout_.extras.count)) return std::nullopt;
    } else if (level.maps().size() == 1) {
      coding = BoxCoding::anchors;
      const int fields = kFieldsBeforeClasses + head_.classes + layout_.extras.count;
      level.per_cell = static_cast<int>(grid[1] / fields);
      if (level.per_cell > kMaxAnchors || !has_channels(level.boxes, std::int64_t{level.per_cell} * fields) ||
          has_raw_boxes() || level.objectness.first_channel != kObjectnessField ||
          level.classes.first_channel + head_.classes > fields ||
          level.extras.first_channel + layout_.extras.count > fields) {
        return std::nullopt;
      }
      for (LogitRange* range : {&level.boxes, &level.objectness, &level.classes, &level.extras})
        range->anchor_step = fields;
      level.anchors.resize(static_cast<std::size_t>(level.per_cell));
    } else {
      coding = BoxCoding::offsets;
      if (level.extras || !fills_map(level.boxes, kBoxFields) || !fills_map(level.objectness, 1) ||
          !fills_map(level.classes, head_.classes)) {
        return std::nullopt;
      }
    }
    if (!head_.levels.empty() && (coding != head_.coding || bins != head_.bins)) return std::nullopt;
    if (head_.extras.points_scale_with_anchors && coding != BoxCoding::anchors) return std::nullopt;
    head_.coding = coding;
    head_.bins = bins;
    return level;
  }

  // With all logits at zero, a box is centred in its cell and has the size of its anchor, or with YOLOX of the cell.
  // The last cell gives the stride most exactly where the grid is quantised.
  bool measure(HeadLevel& level, std::int64_t first) {
    const bool has_corners = layout_.form == BoxForm::corners;
    const auto at_rest = [&](std::int64_t prediction, int field) {
      return value(layout_.boxes, field, prediction, Logits::zero) * pixels_per_unit(field % 2);
    };
    const auto size = [&](std::int64_t prediction, int axis) {
      return at_rest(prediction, axis + 2) - (has_corners ? at_rest(prediction, axis) : 0);
    };
    const auto stride = [&](int axis) -> double {
      const auto cells = static_cast<double>(grid_of(level)[3 - axis]);
      const std::int64_t last = first + cells_of(level) - 1;
      if (has_raw_boxes()) return layout_.input_size[axis] / cells;
      if (head_.coding == BoxCoding::offsets) return size(last, axis);
      return (at_rest(last, axis) + (has_corners ? size(last, axis) / 2 : 0)) / (cells - 0.5);
    };
    level.stride_x = static_cast<float>(std::round(stride(0)));
    level.stride_y = static_cast<float>(std::round(stride(1)));
    for (std::array<float, 2>& anchor : level.anchors) {
      anchor = {static_cast<float>(size(first, 0)), static_cast<float>(size(first, 1))};
      first += cells_of(level);
    }
    // Otherwise the boxes are in some other unit than the input's pixels.
    const auto covers_input = [&](int axis, float step) {
      return std::abs(static_cast<float>(grid_of(level)[3 - axis]) * step -
                      static_cast<float>(layout_.input_size[axis])) < 2 * step;
    };
    return covers_input(0, level.stride_x) && covers_input(1, level.stride_y);
  }

  // Checks the boxes of a few cells for each anchor, and every class of one of them.
  bool verify(const HeadLevel& level, std::int64_t first) {
    const Shape& shape = grid_of(level);
    const std::int64_t cells = cells_of(level);
    const std::int64_t inner_cell = cells * 5 / 13;  // Any that is unlikely to lie on an edge or a diagonal.
    for (std::int64_t anchor = 0; anchor * cells < size_of(level); ++anchor) {
      for (const std::int64_t cell : {inner_cell, std::int64_t{0}, cells - 1}) {
        const std::int64_t image = cell == 0 ? shape[0] - 1 : 0;
        const Site site{level, image, anchor, cell / shape[3], cell % shape[3], first + anchor * cells + cell};
        const bool every_field = anchor == 0 && cell == 0;
        if (!box_matches(site) || !scores_match(site, every_field) || !extras_match(site, every_field)) return false;
      }
    }
    return true;
  }

  double logit(const Site& site, const LogitRange& range, int field) const {
    const Position position{site.image, range.first_channel + site.anchor * range.anchor_step + field, site.y, site.x};
    return Tracer::logit({range.map, index_of(position, shape_of(range.map))}, Logits::scattered);
  }

  double distance(const Site& site, int side) const {
    if (head_.bins == 1) return logit(site, site.level.boxes, side);
    double sum = 0;
    double moment = 0;
    for (int bin = 0; bin < head_.bins; ++bin) {
      const double weight = std::exp(logit(site, site.level.boxes, side * head_.bins + bin));
      sum += weight;
      moment += weight * bin;
    }
    return moment / sum;
  }

  double angle(const Site& site) const {
    const double value = logit(site, site.level.extras, 0);
    return head_.extras.angle_is_squashed ? (sigmoid(value) - 0.25) * std::numbers::pi : value;
  }

  // The centre and the size along `axis`, by the formulas of BoxCoding.
  std::array<double, 2> expected_extent(const Site& site, int axis) const {
    const auto cell = static_cast<double>(axis == 0 ? site.x : site.y);
    const double stride = axis == 0 ? site.level.stride_x : site.level.stride_y;
    if (extra_kind() == Extra::angle) {
      const double along = (distance(site, 2) - distance(site, 0)) / 2;
      const double across = (distance(site, 3) - distance(site, 1)) / 2;
      const double cos = std::cos(angle(site));
      const double sin = std::sin(angle(site));
      const double shift = axis == 0 ? along * cos - across * sin : along * sin + across * cos;
      return {(cell + 0.5 + shift) * stride, (distance(site, axis) + distance(site, axis + 2)) * stride};
    }
    if (head_.coding == BoxCoding::distances) {
      const double low = (cell + 0.5 - distance(site, axis)) * stride;
      const double high = (cell + 0.5 + distance(site, axis + 2)) * stride;
      return {(low + high) / 2, high - low};
    }
    const double centre = logit(site, site.level.boxes, axis);
    const double size = logit(site, site.level.boxes, axis + 2);
    if (has_raw_boxes()) return {centre, size};
    if (head_.coding == BoxCoding::offsets) return {(centre + cell) * stride, std::exp(size) * stride};
    const double anchor = site.level.anchors[static_cast<std::size_t>(site.anchor)][axis];
    return {(2 * sigmoid(centre) - 0.5 + cell) * stride, 4 * sigmoid(size) * sigmoid(size) * anchor};
  }

  // For positions and sizes.
  bool is_near(double actual, double expected, const Site& site) const {
    const bool has_rounded_grid = tracer_.met_rounding() && !has_raw_boxes();
    const double tolerance = has_rounded_grid
                                 ? kRoundedBoxTolerance * std::abs(expected) + kRoundedGridStrides * site.level.stride_x
                                 : kBoxTolerance * (std::abs(expected) + site.level.stride_x);
    return std::abs(actual - expected) <= tolerance;
  }

  bool box_matches(const Site& site) {
    for (int index = 0; index < kBoxFields; ++index) {
      const auto [centre, size] = expected_extent(site, index % 2);
      double expected = index < 2 ? centre : size;
      if (layout_.form == BoxForm::corners) expected = centre + (index < 2 ? -size : size) / 2;
      if (!is_near(value(layout_.boxes, index, site) * pixels_per_unit(index % 2), expected, site)) return false;
    }
    return true;
  }

  bool scores_match(const Site& site, bool every_class) {
    const auto matches = [&](const Fields& fields, const LogitRange& range, int field) {
      return std::abs(value(fields, field, site) - sigmoid(logit(site, range, field))) <= kScoreTolerance;
    };
    for (int index = 0; index < head_.classes; ++index) {
      if (!every_class && index > 0) index = head_.classes - 1;
      if (!matches(layout_.scores, site.level.classes, index)) return false;
    }
    return !layout_.objectness || matches(layout_.objectness, site.level.objectness, 0);
  }

  bool extra_matches(const Site& site, int index) {
    const HeadExtras& extras = head_.extras;
    const double own = logit(site, site.level.extras, index);
    const double actual = value(layout_.extras, index, site);
    if (extra_kind() == Extra::mask) return std::abs(actual - own) <= kScoreTolerance;
    if (extra_kind() == Extra::angle) return std::abs(actual - angle(site)) <= kBoxTolerance;
    const int axis = index % extras.fields.per_point;
    if (axis == 2) return std::abs(actual - sigmoid(own)) <= kScoreTolerance;
    const double cell = static_cast<double>(axis == 0 ? site.x : site.y) + extras.point_offset;
    const double stride = axis == 0 ? site.level.stride_x : site.level.stride_y;
    const double reach = extras.points_scale_with_anchors ? site.level.anchors[site.anchor][axis] : stride;
    return is_near(actual * pixels_per_unit(axis), extras.point_gain * own * reach + cell * stride, site);
  }

  bool extras_match(const Site& site, bool every_field) {
    constexpr int kFewFields = 3;
    for (int index = 0; index < head_.extras.fields.count && (every_field || index < kFewFields); ++index) {
      if (!extra_matches(site, index)) return false;
    }
    return true;
  }

  Tracer& tracer_;
  const OutputLayout& layout_;
  const std::int64_t predictions_;
  DenseHead head_;
};

void add_point_codings(const vision::ExtraFields& fields, std::vector<HeadExtras>& guesses) {
  for (const auto [gain, offset, scales] : kPointCodings) guesses.push_back({fields, gain, offset, scales});
}

// What the last fields might be, if they are no classes. With anchors only masks are known, and their prototypes tell
// how many there are. Otherwise they come from a convolution of their own.
std::vector<HeadExtras> guesses_at_extras(Tracer& tracer, TensorId tensor, HeadOutput form) {
  const graph::Graph& graph = tracer.graph();
  const Shape& shape = graph.tensor(tensor).shape;
  std::vector<HeadExtras> guesses(1);
  if (const TensorId planes = mask_prototypes(graph); planes != kNone) {
    const std::int64_t count = graph.tensor(planes).shape[1];
    if (count <= kMaxExtraFields)
      guesses.push_back({.fields = {Extra::mask, static_cast<int>(count)}, .prototypes = planes});
  }
  if (form == HeadOutput::rows || form == HeadOutput::rows_raw_boxes || shape.element_count() == 0) return guesses;
  const TensorId last = tracer.logit_behind({tensor, (shape[1] - 1) * shape[2]}).tensor;
  if (last == kNone || graph.tensor(last).shape[1] > kMaxExtraFields) return guesses;
  const auto count = static_cast<int>(graph.tensor(last).shape[1]);
  for (const bool is_squashed : {true, false}) {
    if (count == 1 && form == HeadOutput::columns)
      guesses.push_back({.fields = {Extra::angle, 1}, .angle_is_squashed = is_squashed});
  }
  for (const int per_point : {3, 2}) {
    if (count % per_point == 0) add_point_codings({Extra::key_points, count, per_point}, guesses);
  }
  return guesses;
}

OutputLayout layout_for(const graph::Graph& graph, TensorId tensor, HeadOutput form, int extras) {
  const bool has_rows = form == HeadOutput::rows || form == HeadOutput::rows_raw_boxes;
  const Fields table = Fields::along(graph, tensor, has_rows ? 2 : 1);
  const int first_class = has_rows ? kFieldsBeforeClasses : kBoxFields;
  OutputLayout layout{.boxes = table.part(0, kBoxFields),
                      .objectness = table.part(kObjectnessField, has_rows ? 1 : 0),
                      .scores = table.part(first_class, table.count - first_class - extras),
                      .extras = table.part(table.count - extras, extras),
                      .batch = graph.tensor(tensor).shape[0],
                      .input_size = picture_size(graph)};
  if (form == HeadOutput::rows_raw_boxes) layout.form = BoxForm::offsets;
  if (form == HeadOutput::columns_corners) layout.form = BoxForm::corners;
  return layout;
}

}  // namespace

std::optional<DenseHead> match_decoded(Tracer& tracer, TensorId tensor) {
  if (tracer.graph().tensor(tensor).shape.element_count() == 0) return std::nullopt;
  for (const HeadOutput form :
       {HeadOutput::rows, HeadOutput::rows_raw_boxes, HeadOutput::columns, HeadOutput::columns_corners}) {
    for (const HeadExtras& extras : guesses_at_extras(tracer, tensor, form)) {
      const OutputLayout layout = layout_for(tracer.graph(), tensor, form, extras.fields.count);
      if (std::optional<DenseHead> head = Matcher(tracer, layout, extras).match()) {
        head->output = form;
        head->decoded = tensor;
        return head;
      }
    }
  }
  return std::nullopt;
}

std::optional<DenseHead> match_decoded(Tracer& tracer, const OutputLayout& layout) {
  const bool has_plain_scores = layout.score_form == ScoreForm::probabilities && layout.background == Background::none;
  if (layout.class_index || layout.chosen != Chosen::none || !has_plain_scores || layout.y_first ||
      layout.form == BoxForm::top_left) {
    return std::nullopt;
  }
  std::vector<HeadExtras> guesses;
  if (layout.extra_fields.kind == Extra::key_points) add_point_codings(layout.extra_fields, guesses);
  if (guesses.empty()) guesses.push_back({.fields = layout.extra_fields, .prototypes = layout.prototypes});
  for (const HeadExtras& extras : guesses) {
    if (std::optional<DenseHead> head = Matcher(tracer, layout, extras).match()) return head;
  }
  return std::nullopt;
}

}  // namespace thimble::inspect
