#include "inspect/head/described.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "inspect/head/graph_facts.h"
#include "inspect/head/map_parts.h"
#include "inspect/head/stock_anchors.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::Shape;
using Extra = vision::ExtraFields::Kind;

// The first field and the count.
std::pair<int, int> slice_of(const FieldChoice& choice, int width, std::string_view key) {
  const auto from_start = [&](int index) { return index < 0 ? index + width : index; };
  const int first = from_start(choice.first);
  const int end = from_start(choice.end.value_or(width));
  if (first < 0 || end > width || first >= end)
    fail("`{}` names fields that are not among the {} of a prediction", key, width);
  return {first, end - first};
}

void require_count(int count, int expected, std::string_view key) {
  if (count != expected) fail("`{}` must be {} {}, not {}", key, expected, expected == 1 ? "field" : "fields", count);
}

vision::ExtraFields point_fields(int count, const HeadDescription& description) {
  if (count % description.point_fields != 0 || count > kMostFractionFields)
    fail("`key_points` has {} fields, which must be a multiple of {}, up to {}", count, description.point_fields,
         kMostFractionFields);
  return {Extra::key_points, count, description.point_fields};
}

// `rows` is 0 for the boxes, which decide it.
Fields find_fields(const Graph& graph, const std::optional<FieldChoice>& choice, std::string_view key,
                   std::int64_t rows) {
  if (!choice) return {};
  const auto matches = [&](const graph::Port& port) { return choice->matches(port.name); };
  if (std::ranges::count_if(graph.outputs, matches) != 1)
    fail("`{}` must name one of the model's outputs: {}", key, list_of_outputs(graph));
  const graph::TensorId id = std::ranges::find_if(graph.outputs, matches)->tensor;
  const graph::Tensor& tensor = graph.tensor(id);
  const Shape& shape = tensor.shape;
  const bool is_whole = tensor.type == DataType::int64 || tensor.type == DataType::int32;
  if (shape.rank() == 0 || shape.element_count() == 0 ||
      (tensor.type != DataType::float32 && !(is_whole && key == "class")))
    fail("`{}` cannot be {} {}", key, graph::type_name(tensor.type), shape.to_string());

  const int last = shape.rank() - 1;
  Fields table = Fields::along(graph, id, last);
  const auto suits = [&](const Fields& each) {
    return rows == 0 ? each.width == kBoxFields : each.rows_in(shape) == rows;
  };
  if (choice->is_sliced ? choice->comes_before_rows : !suits(table)) {
    const bool has_columns = last > 0 && !tensor.shape_is_bound;
    if (has_columns) table = Fields::along(graph, id, last - 1);
    if (!has_columns || (!choice->is_sliced && !suits(table))) table = Fields::single(id);
  }
  if (rows > 0 && table.rows_in(shape) != rows)
    fail("`{}` is {}, which has no row for each of the {} boxes", key, shape.to_string(), rows);
  const auto [first, count] = slice_of(*choice, table.width, key);
  return table.part(first, count);
}

struct Found {
  LogitRange range;
  int count = 0;
  Activation activation = Activation::none;
};

// A map that is left as it is shows all its anchors as one prediction, so `per_cell` can be more than its part's.
Found find_range(const Graph& graph, const LevelParts& level, int per_cell, const std::optional<FieldChoice>& choice,
                 std::string_view key) {
  Found found;
  if (!choice) return found;
  for (const MapPart& part : level.parts) {
    if (!choice->matches(graph.outputs[part.output].name)) continue;
    const bool splits = part.per_cell != per_cell;
    if (splits && (part.per_cell != 1 || part.count != part.output_fields || part.count % per_cell != 0))
      fail("`{}` does not have fields for each of {} anchors", key, per_cell);
    const int width = splits ? part.count / per_cell : part.output_fields;
    const auto [first, count] = slice_of(*choice, width, key);
    if (first < part.first_field || first + count > part.first_field + part.count) continue;
    if (found.range) fail("`{}` names several outputs of one level", key);
    found = {
        {part.range.map, part.range.first_channel + first - part.first_field, splits ? width : part.range.anchor_step},
        count,
        part.activation};
  }
  if (!found.range)
    fail("`{}` is not some channels of one layer on the level of {} x {} cells", key, level.width, level.height);
  return found;
}

void describe_level(const Graph& graph, const HeadDescription& description, const LevelParts& parts, HeadLevel& level,
                    HeadCoding& coding) {
  const auto find = [&](const std::optional<FieldChoice>& choice, std::string_view key) {
    return find_range(graph, parts, level.per_cell, choice, key);
  };
  const Found boxes = find(description.boxes, "boxes");
  const Found objectness = find(description.objectness, "objectness");
  const Found scores = find(description.scores, "scores");
  const Found points = find(description.key_points, "key_points");
  level.boxes = boxes.range;
  level.objectness = objectness.range;
  level.classes = scores.range;
  level.extras = points.range;

  coding.coding = description.coding.value();
  coding.cell_offset = description.cell_offset;
  coding.bins = coding.coding == BoxCoding::distances ? std::max(boxes.count / kBoxFields, 1) : 1;
  require_count(boxes.count, kBoxFields * coding.bins, "boxes");
  if (objectness.range) require_count(objectness.count, 1, "objectness");
  // The head reads the maps from before any activation that the graph has.
  ScoreForm form = description.score_form.value_or(ScoreForm::logits);
  if (scores.activation != Activation::none)
    form = scores.activation == Activation::softmax ? ScoreForm::softmax_logits : ScoreForm::logits;
  const bool has_softmax = form == ScoreForm::softmax_logits;
  if (description.background != (has_softmax ? Background::before : Background::none) ||
      (has_softmax && scores.count < 2))
    fail("with this coding, a softmax and `background: first` go together");
  if (form != ScoreForm::logits) coding.scoring = has_softmax ? ScoreCoding::softmax : ScoreCoding::probabilities;
  coding.classes = scores.count - (has_softmax ? 1 : 0);
  if (!points.range) return;
  const bool has_priors = coding.coding == BoxCoding::priors;
  const bool has_anchors = coding.coding != BoxCoding::distances && coding.coding != BoxCoding::offsets;
  coding.extras = {point_fields(points.count, description), description.point_gain.value_or(has_priors ? 0.1F : 1),
                   has_priors ? 0.5F : 0, has_anchors};
}

}  // namespace

OutputLayout described_layout(const Graph& graph, const HeadDescription& description) {
  OutputLayout layout{.boxes = find_fields(graph, description.boxes, "boxes", 0),
                      .form = description.form,
                      .y_first = description.y_first,
                      .in_fractions = description.in_fractions,
                      .score_form = description.score_form.value_or(ScoreForm::probabilities),
                      .background = description.background,
                      .chosen = description.needs_suppression ? Chosen::none : Chosen::best,
                      .input_size = picture_size(graph),
                      .is_unproven = true};
  require_count(layout.boxes.count, kBoxFields, "boxes");
  const Shape& boxes = graph.tensor(layout.boxes.tensor).shape;
  const std::int64_t rows = layout.boxes.rows_in(boxes);
  layout.objectness = find_fields(graph, description.objectness, "objectness", rows);
  layout.scores = find_fields(graph, description.scores, "scores", rows);
  layout.class_index = find_fields(graph, description.class_index, "class", rows);
  layout.extras = find_fields(graph, description.key_points, "key_points", rows);
  if (layout.objectness) require_count(layout.objectness.count, 1, "objectness");
  if (layout.extras) layout.extra_fields = point_fields(layout.extras.count, description);
  const int named_classes = layout.scores.count - (layout.background == Background::none ? 0 : 1);
  if (named_classes < 1) fail("`scores` has no field besides the background");
  if (layout.class_index) {
    require_count(layout.class_index.count, 1, "class");
    require_count(layout.scores.count, 1, "scores");
  } else {
    layout.classes = named_classes;
  }
  layout.batch = graph.tensor(graph.inputs[0].tensor).shape[0];
  if (layout.batch > 1 && (boxes.rank() < 3 || boxes[0] != layout.batch))
    fail("`boxes` is {}, which does not keep a batch of {} pictures apart", boxes.to_string(), layout.batch);
  return layout;
}

DenseHead described_head(const Graph& graph, const HeadDescription& description, std::span<const float> anchors) {
  ConstantReader constants;
  ElementFinder finder(graph, constants);
  std::vector<MapPart> parts;
  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    const std::string& name = graph.outputs[output].name;
    const auto names_it = [&](const std::optional<FieldChoice>& choice) { return choice && choice->matches(name); };
    if (std::ranges::none_of(
            std::array{description.boxes, description.objectness, description.scores, description.key_points},
            names_it))
      continue;
    const std::optional<std::vector<MapPart>> own = find_map_parts(finder, output);
    if (!own) fail("the output \"{}\" does not hold a layer's results for each cell, so it is not to be decoded", name);
    parts.insert(parts.end(), own->begin(), own->end());
  }
  const std::vector<LevelParts> levels = by_level(graph, parts);
  if (levels.empty()) fail("`boxes` must name some of the model's outputs: {}", list_of_outputs(graph));

  DenseHead head;
  const bool uses_anchors = description.coding != BoxCoding::distances && description.coding != BoxCoding::offsets;
  const auto [width, height] = picture_size(graph);
  for (const LevelParts& each : levels) {
    HeadLevel level{.per_cell = each.parts[0].per_cell};
    if (level.per_cell == 1 && uses_anchors)
      level.per_cell = std::max(static_cast<int>(anchors.size() / 2 / levels.size()), 1);
    const auto stride = static_cast<float>(stride_of(graph, each));
    level.stride_x = stride > 0 ? stride : static_cast<float>(width) / static_cast<float>(each.width);
    level.stride_y = stride > 0 ? stride : static_cast<float>(height) / static_cast<float>(each.height);
    if (uses_anchors && anchors.empty()) fail("this coding needs `anchors`");
    HeadCoding coding;
    describe_level(graph, description, each, level, coding);
    if (!head.levels.empty() && coding != head) fail("the levels do not all have the same fields");
    static_cast<HeadCoding&>(head) = coding;
    head.levels.push_back(std::move(level));
  }
  if (uses_anchors) require_anchors(anchors, head);
  return head;
}

}  // namespace thimble::inspect
