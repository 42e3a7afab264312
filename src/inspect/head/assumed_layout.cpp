#include "inspect/head/assumed_layout.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "inspect/dense_head.h"
#include "inspect/head/graph_facts.h"
#include "inspect/head/grids.h"
#include "inspect/head/tracer.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::Node;
using graph::Shape;

// In the order of HeadKind.
constexpr std::string_view kNames[] = {"yolov5", "yolov8", "yolox", "yolox-decoded", "end-to-end", "yolov7-nms"};

// The layout that `kind` means for one output, if its shape allows that.
std::optional<OutputLayout> fit(const Graph& graph, graph::TensorId output, HeadKind kind,
                                const vision::ExtraFields& extras) {
  const graph::Tensor& tensor = graph.tensor(output);
  const Shape& shape = tensor.shape;
  if (tensor.type != DataType::float32 || shape.rank() != (kind == HeadKind::yolov7_nms ? 2 : 3)) return std::nullopt;
  OutputLayout layout{.extra_fields = extras, .input_size = picture_size(graph), .is_unproven = true};
  const auto counts_cells = [&](int axis) { return is_cell_count(shape[axis], layout.input_size); };
  const bool has_columns = kind == HeadKind::yolov8 && (!counts_cells(1) || counts_cells(2));
  if (has_columns && tensor.shape_is_bound) return std::nullopt;
  const Fields table = Fields::along(graph, output, has_columns ? 1 : shape.rank() - 1);
  const int own_fields = table.count - extras.count;
  layout.extras = table.part(own_fields, extras.count);
  if (kind == HeadKind::yolov7_nms) {
    layout.image = table.part(0, 1);
  } else {
    layout.batch = std::max<std::int64_t>(shape[0], 1);
  }
  layout.boxes = table.part(layout.image.count, kBoxFields);

  if (kind == HeadKind::end_to_end || kind == HeadKind::yolov7_nms) {
    if (own_fields != (layout.image ? 7 : 6)) return std::nullopt;
    layout.class_index = table.part(5, 1);
    layout.scores = table.part(layout.image ? 6 : 4, 1);
    layout.form = extras.kind == vision::ExtraFields::Kind::angle ? BoxForm::centres : BoxForm::corners;
    const bool suppresses = has_operator(graph, "NonMaxSuppression") || has_operator(graph, "Log");
    layout.chosen = suppresses ? Chosen::suppressed : Chosen::best;
    return layout;
  }
  layout.objectness = table.part(kObjectnessField, kind == HeadKind::yolov8 ? 0 : 1);
  layout.classes = own_fields - kBoxFields - layout.objectness.count;
  layout.scores = table.part(own_fields - layout.classes, layout.classes);
  if (kind == HeadKind::yolox) layout.form = BoxForm::offsets;
  if (kind == HeadKind::yolov5 && layout.classes == 1 && anchor_family(graph) != AnchorFamily::yolov5)
    layout.score_form = ScoreForm::objectness;
  if (layout.classes < 1 || (kind == HeadKind::yolox && !counts_cells(1))) return std::nullopt;
  return layout;
}

// Asks the graph whether a layout that fits an output's shape is also what its nodes write there.
class Evidence {
 public:
  Evidence(Tracer& tracer, HeadKind kind, const OutputLayout& layout)
      : tracer_(tracer),
        finder_(tracer.finder()),
        graph_(tracer.graph()),
        kind_(kind),
        layout_(layout),
        tensor_(layout.boxes.tensor),
        predictions_(layout.boxes.rows_in(graph_.tensor(tensor_).shape) / layout.batch) {}

  bool confirms(bool is_yolo) {
    switch (kind_) {
      case HeadKind::yolov5:
        return (has_three_anchors() || has_constant_objectness()) && has_scores() && has_centres_in_pixels();
      case HeadKind::yolov8:
        return layout_.boxes.inner > 1 && counts_cells(predictions_) && has_scores() && has_centres_in_pixels();
      case HeadKind::yolox:
        return has_scores() && has_raw_boxes();
      case HeadKind::yolox_decoded:
        return counts_cells(predictions_) && has_scores() && has_exponential_sizes() && has_centres_in_pixels();
      case HeadKind::end_to_end:
        return (has("TopK") || has("NonMaxSuppression")) && is_yolo && writer_of(4) != "Cast";
      case HeadKind::yolov7_nms:
        return has("NonMaxSuppression") && joins_image_box_class_and_score();
    }
    return false;
  }

 private:
  bool has(std::string_view op) const { return has_operator(graph_, op); }

  bool counts_cells(std::int64_t count) const {
    return is_cell_count(count, layout_.input_size) || is_cell_count(count, layout_.input_size, 4) ||
           is_cell_count(count, layout_.input_size, 16);
  }

  bool has_three_anchors() const { return predictions_ % 3 == 0 && counts_cells(predictions_ / 3); }

  Element element(std::int64_t prediction, std::int64_t field) const {
    return {tensor_, layout_.boxes.index(prediction, static_cast<int>(field))};
  }

  // Not a number where the graph cannot be traced.
  double at_zero_logits(std::int64_t prediction, std::int64_t field) {
    if (graph_.tensor(tensor_).shape_is_bound || graph_.tensor(tensor_).shape.element_count() == 0) return NAN;
    return tracer_.value(element(prediction, field), Tracer::Logits::zero);
  }

  // YOLOv6 has no anchors, and fills YOLOv5's objectness with ones.
  bool has_constant_objectness() {
    return kind_ == HeadKind::yolov5 && counts_cells(predictions_) && node_of(4) == nullptr &&
           at_zero_logits(0, 4) == 1;
  }

  // At rest the first box is centred inside the picture, and the last near its right edge. Corners, logits and
  // fractions of the picture are not.
  bool has_centres_in_pixels() {
    return !has_raw_boxes() && !(at_zero_logits(0, 0) < 0) &&
           !(at_zero_logits(predictions_ - 1, 0) < layout_.input_size[0] / 4.0);
  }

  // The node that computes a field of the first prediction, as opposed to those that move it.
  const Node* node_of(std::int64_t field) {
    const graph::Tensor& tensor = graph_.tensor(tensor_);
    if (tensor.shape_is_bound || tensor.shape.element_count() == 0) return nullptr;
    return finder_.producer(finder_.origin(element(0, field)).tensor);
  }

  std::string_view writer_of(std::int64_t field) {
    const Node* node = node_of(field);
    return node != nullptr ? std::string_view(node->op) : std::string_view();
  }

  // Every field taken for a score must be a sigmoid: a landmark or an angle is none, and a box in pixels is none.
  bool has_scores() {
    const int end = layout_.classes + (kind_ == HeadKind::yolov8 ? 4 : 5);
    for (int field = 0; field < end; ++field) {
      if (field == 4 && has_constant_objectness()) continue;
      if ((writer_of(field) == "Sigmoid") != (field >= 4)) return false;
    }
    return true;
  }

  bool has_raw_boxes() { return writer_of(0) == "Conv" && writer_of(2) == "Conv"; }

  bool has_exponential_sizes() {
    const Node* product = node_of(2);
    if (product == nullptr || product->op != "Mul") return false;
    return std::ranges::any_of(product->inputs, [&](graph::TensorId id) {
      const Node* factor = finder_.producer(finder_.origin({id, 0}).tensor);
      return factor != nullptr && factor->op == "Exp";
    });
  }

  bool joins_image_box_class_and_score() const {
    const Node* node = finder_.producer(tensor_);
    return node != nullptr && node->op == "Concat" && node->inputs.size() == 4 &&
           graph_.tensor(node->inputs[1]).shape[1] == 4;
  }

  Tracer& tracer_;
  ElementFinder& finder_;
  const Graph& graph_;
  const HeadKind kind_;
  const OutputLayout& layout_;
  graph::TensorId tensor_;
  std::int64_t predictions_;
};

}  // namespace

std::string_view head_name(HeadKind kind) { return kNames[static_cast<std::size_t>(kind)]; }

std::optional<HeadKind> head_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  return found != std::end(kNames) ? std::optional(static_cast<HeadKind>(found - kNames)) : std::nullopt;
}

std::string list_of_heads() {
  std::string names;
  for (const std::string_view name : kNames) names += format("{}{}", names.empty() ? "" : ", ", name);
  return names;
}

OutputLayout named_layout(const Graph& graph, HeadKind kind, const vision::ExtraFields& extras) {
  for (const graph::Port& port : graph.outputs) {
    if (const std::optional<OutputLayout> layout = fit(graph, port.tensor, kind, extras)) return *layout;
  }
  fail("the head \"{}\" does not fit the shape of any of the model's outputs: {}", head_name(kind),
       list_of_outputs(graph));
}

std::optional<LikelyLayout> likely_layout(const Graph& graph, const vision::ExtraFields& extras, bool is_yolo) {
  Tracer tracer(graph);
  for (const graph::Port& port : graph.outputs) {
    for (std::size_t index = 0; index < std::size(kNames); ++index) {
      const auto kind = static_cast<HeadKind>(index);
      const std::optional<OutputLayout> layout = fit(graph, port.tensor, kind, extras);
      if (layout && Evidence(tracer, kind, *layout).confirms(is_yolo)) return LikelyLayout{kind, *layout};
    }
  }
  return std::nullopt;
}

}  // namespace thimble::inspect
