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

// The codings of key points: that of YOLOv8 and 11, and that of YOLO26.
constexpr std::array<std::array<float, 2>, 2> kPointGainsAndOffsets{{{2, 0}, {1, 0.5F}}};

double sigmoid(double logit) { return 1 / (1 + std::exp(-logit)); }

// One prediction: where its logits are, and its place in the decoded tensor.
struct Site {
  const HeadLevel& level;
  std::int64_t image, anchor, y, x;
  std::int64_t prediction;
};

// Tests one tensor against one form, with one guess at its extra fields.
class Matcher {
 public:
  Matcher(Tracer& tracer, TensorId tensor, HeadOutput form, const HeadExtras& extras)
      : tracer_(tracer),
        has_rows_(form == HeadOutput::rows || form == HeadOutput::rows_raw_boxes),
        predictions_(shape_of(tensor)[has_rows_ ? 1 : 2]),
        fields_(shape_of(tensor)[has_rows_ ? 2 : 1]),
        head_{.classes =
                  static_cast<int>(fields_) - (has_rows_ ? kFieldsBeforeClasses : kBoxFields) - extras.fields.count,
              .extras = extras,
              .output = form,
              .decoded = tensor} {}

  std::optional<DenseHead> match() {
    if (head_.classes < 1 || predictions_ < 1 || shape_of(head_.decoded)[0] < 1) return std::nullopt;
    std::int64_t first = 0;
    while (first < predictions_ && head_.levels.size() < kMaxLevels) {
      std::optional<HeadLevel> level = find_logits(first);
      if (!level || first + size_of(*level) > predictions_) return std::nullopt;
      if (!measure(*level, first) || !verify(*level, first)) return std::nullopt;
      first += size_of(*level);
      head_.levels.push_back(std::move(*level));
    }
    if (first != predictions_) return std::nullopt;
    return std::move(head_);
  }

 private:
  const Shape& shape_of(TensorId id) const { return tracer_.graph().tensor(id).shape; }
  Extra extra_kind() const { return head_.extras.fields.kind; }
  std::int64_t first_extra() const { return fields_ - head_.extras.fields.count; }
  std::int64_t cells_of(const HeadLevel& level) const { return shape_of(level.boxes)[2] * shape_of(level.boxes)[3]; }
  std::int64_t size_of(const HeadLevel& level) const {
    return cells_of(level) * std::max<std::int64_t>(std::ssize(level.anchors), 1);
  }

  Element field(std::int64_t prediction, std::int64_t index, std::int64_t image = 0) const {
    const std::int64_t offset = has_rows_ ? prediction * fields_ + index : index * predictions_ + prediction;
    return {head_.decoded, image * predictions_ * fields_ + offset};
  }

  // The tensors behind a level's first prediction. Their channels tell the coding, on which all levels must agree.
  std::optional<HeadLevel> find_logits(std::int64_t first) {
    HeadLevel level;
    level.classes = tracer_.logits_behind(field(first, first_extra() - 1));
    if (level.classes == kNone) return std::nullopt;
    // A rotated box's centre depends on its angle too, but its width does not.
    level.boxes = tracer_.logits_behind(field(first, extra_kind() == Extra::angle ? 2 : 0));
    if (extra_kind() != Extra::none) {
      level.extras = tracer_.logits_behind(field(first, first_extra()));
      if (level.extras == kNone) return std::nullopt;
    }
    level.objectness = has_rows_ ? tracer_.logits_behind(field(first, kObjectnessField)) : kNone;
    if (level.boxes == kNone || (has_rows_ && level.objectness == kNone) || cells_of(level) == 0) return std::nullopt;

    const Shape& boxes = shape_of(level.boxes);
    const auto has_channels = [&](TensorId id, std::int64_t channels) {
      return shape_of(id) == Shape{shape_of(head_.decoded)[0], channels, boxes[2], boxes[3]};
    };
    BoxCoding coding = BoxCoding::distances;
    std::int64_t bins = 1;
    if (!has_rows_) {
      bins = boxes[1] / kBoxFields;
      if (!has_channels(level.boxes, kBoxFields * bins) || !has_channels(level.classes, head_.classes))
        return std::nullopt;
      if (level.extras != kNone && !has_channels(level.extras, head_.extras.fields.count)) return std::nullopt;
    } else if (level.boxes == level.classes && level.boxes == level.objectness) {
      if (level.extras != kNone && level.extras != level.boxes) return std::nullopt;
      coding = BoxCoding::anchors;
      const std::int64_t anchors = boxes[1] / fields_;
      if (anchors > kMaxAnchors || !has_channels(level.boxes, anchors * fields_)) return std::nullopt;
      if (head_.output == HeadOutput::rows_raw_boxes) return std::nullopt;
      level.anchors.resize(static_cast<std::size_t>(anchors));
    } else {
      coding = BoxCoding::offsets;
      if (level.extras != kNone || !has_channels(level.boxes, kBoxFields) || !has_channels(level.objectness, 1) ||
          !has_channels(level.classes, head_.classes)) {
        return std::nullopt;
      }
    }
    if (!head_.levels.empty() && (coding != head_.coding || bins != head_.bins)) return std::nullopt;
    head_.coding = coding;
    head_.bins = static_cast<int>(bins);
    return level;
  }

  // With all logits at zero, a box is centred in its cell and has the size of its anchor, or with YOLOX of the cell.
  // The last cell gives the stride most exactly where the grid is quantised.
  bool measure(HeadLevel& level, std::int64_t first) {
    const auto at_rest = [&](std::int64_t prediction, int index) {
      return tracer_.value(field(prediction, index), Logits::zero);
    };
    const auto stride = [&](int axis) -> double {
      const auto cells = static_cast<double>(shape_of(level.boxes)[3 - axis]);
      const std::int64_t last = first + cells_of(level) - 1;
      if (head_.output == HeadOutput::rows_raw_boxes) return picture_size(tracer_.graph())[axis] / cells;
      if (head_.coding == BoxCoding::offsets) return at_rest(last, axis + 2);
      if (head_.output != HeadOutput::columns_corners) return at_rest(last, axis) / (cells - 0.5);
      return (at_rest(last, axis) + at_rest(last, axis + 2)) / 2 / (cells - 0.5);
    };
    level.stride_x = static_cast<float>(std::round(stride(0)));
    level.stride_y = static_cast<float>(std::round(stride(1)));
    for (std::array<float, 2>& anchor : level.anchors) {
      anchor = {static_cast<float>(at_rest(first, 2)), static_cast<float>(at_rest(first, 3))};
      first += cells_of(level);
    }
    return level.stride_x >= 1 && level.stride_y >= 1;
  }

  // Checks the boxes of a few cells for each anchor, and every class of one of them.
  bool verify(const HeadLevel& level, std::int64_t first) {
    const Shape& shape = shape_of(level.boxes);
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

  double logit(const Site& site, TensorId tensor, std::int64_t channel) const {
    const Position position{site.image, site.anchor * fields_ + channel, site.y, site.x};
    return Tracer::logit({tensor, index_of(position, shape_of(tensor))}, Logits::scattered);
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

  // The fields `axis` and `axis` + 2 by the formulas of BoxCoding.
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
      if (head_.output == HeadOutput::columns_corners) return {low, high};
      return {(low + high) / 2, high - low};
    }
    const double centre = logit(site, site.level.boxes, axis);
    const double size = logit(site, site.level.boxes, axis + 2);
    if (head_.output == HeadOutput::rows_raw_boxes) return {centre, size};
    if (head_.coding == BoxCoding::offsets) return {(centre + cell) * stride, std::exp(size) * stride};
    const double anchor = site.level.anchors[static_cast<std::size_t>(site.anchor)][axis];
    return {(2 * sigmoid(centre) - 0.5 + cell) * stride, 4 * sigmoid(size) * sigmoid(size) * anchor};
  }

  // For positions and sizes.
  bool is_near(double actual, double expected, const Site& site) const {
    const bool has_rounded_grid = tracer_.met_rounding() && head_.output != HeadOutput::rows_raw_boxes;
    const double tolerance = has_rounded_grid
                                 ? kRoundedBoxTolerance * std::abs(expected) + kRoundedGridStrides * site.level.stride_x
                                 : kBoxTolerance * (std::abs(expected) + site.level.stride_x);
    return std::abs(actual - expected) <= tolerance;
  }

  bool box_matches(const Site& site) {
    for (int index = 0; index < kBoxFields; ++index) {
      const double expected = expected_extent(site, index % 2)[index / 2];
      const double actual = tracer_.value(field(site.prediction, index, site.image), Logits::scattered);
      if (!is_near(actual, expected, site)) return false;
    }
    return true;
  }

  bool scores_match(const Site& site, bool every_class) {
    const std::int64_t first_class = first_extra() - head_.classes;
    for (std::int64_t index = kBoxFields; index < first_extra(); ++index) {
      if (!every_class && index > first_class) index = first_extra() - 1;
      const bool is_class = index >= first_class;
      const std::int64_t channel = head_.coding == BoxCoding::anchors ? index : is_class ? index - first_class : 0;
      const double expected = sigmoid(logit(site, is_class ? site.level.classes : site.level.objectness, channel));
      const double actual = tracer_.value(field(site.prediction, index, site.image), Logits::scattered);
      if (!(std::abs(actual - expected) <= kScoreTolerance)) return false;
    }
    return true;
  }

  bool extra_matches(const Site& site, int index) {
    const HeadExtras& extras = head_.extras;
    const double value = logit(site, site.level.extras, (has_rows_ ? first_extra() : 0) + index);
    const double actual = tracer_.value(field(site.prediction, first_extra() + index, site.image), Logits::scattered);
    if (extra_kind() == Extra::mask) return std::abs(actual - value) <= kScoreTolerance;
    if (extra_kind() == Extra::angle) return std::abs(actual - angle(site)) <= kBoxTolerance;
    const int axis = index % extras.fields.per_point;
    if (axis == 2) return std::abs(actual - sigmoid(value)) <= kScoreTolerance;
    const double cell = static_cast<double>(axis == 0 ? site.x : site.y) + extras.point_offset;
    return is_near(actual, (extras.point_gain * value + cell) * (axis == 0 ? site.level.stride_x : site.level.stride_y),
                   site);
  }

  bool extras_match(const Site& site, bool every_field) {
    constexpr int kFewFields = 3;
    for (int index = 0; index < head_.extras.fields.count && (every_field || index < kFewFields); ++index) {
      if (!extra_matches(site, index)) return false;
    }
    return true;
  }

  Tracer& tracer_;
  bool has_rows_;
  std::int64_t predictions_;
  std::int64_t fields_;
  DenseHead head_;
};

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
  const TensorId last = tracer.logits_behind({tensor, (shape[1] - 1) * shape[2]});
  if (last == kNone || graph.tensor(last).shape[1] > kMaxExtraFields) return guesses;
  const auto count = static_cast<int>(graph.tensor(last).shape[1]);
  for (const bool is_squashed : {true, false}) {
    if (count == 1 && form == HeadOutput::columns)
      guesses.push_back({.fields = {Extra::angle, 1}, .angle_is_squashed = is_squashed});
  }
  for (const int per_point : {3, 2}) {
    for (const auto [gain, offset] : kPointGainsAndOffsets) {
      if (count % per_point == 0) guesses.push_back({{Extra::key_points, count, per_point}, gain, offset});
    }
  }
  return guesses;
}

}  // namespace

std::optional<DenseHead> match_decoded(Tracer& tracer, TensorId tensor) {
  for (const HeadOutput form :
       {HeadOutput::rows, HeadOutput::rows_raw_boxes, HeadOutput::columns, HeadOutput::columns_corners}) {
    for (const HeadExtras& extras : guesses_at_extras(tracer, tensor, form)) {
      if (std::optional<DenseHead> head = Matcher(tracer, tensor, form, extras).match()) {
        head->graph_rounds = tracer.met_rounding();
        return head;
      }
    }
  }
  return std::nullopt;
}

}  // namespace thimble::inspect
