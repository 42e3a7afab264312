#include "inspect/output_layout.h"

#include <cmath>
#include <string>

#include "base/error.h"
#include "inspect/dense_head.h"
#include "inspect/head/graph_facts.h"
#include "inspect/head/tracer.h"
#include "inspect/metadata.h"
#include "inspect/output_layout_grids.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::Node;
using graph::Shape;

constexpr HeadKind kKinds[] = {HeadKind::yolov5,        HeadKind::yolov8,     HeadKind::yolox,
                               HeadKind::yolox_decoded, HeadKind::end_to_end, HeadKind::yolov7_nms};

std::string list_of_heads() {
  std::string names;
  for (const HeadKind kind : kKinds) names += format("{}{}", names.empty() ? "" : ", ", head_name(kind));
  return names;
}

std::string list_of_outputs(const Graph& graph) {
  std::string text;
  for (const graph::Port& port : graph.outputs) {
    text += format("{}\"{}\" {}", text.empty() ? "" : ", ", port.name, graph.tensor(port.tensor).shape.to_string());
  }
  return text;
}

// The fields that follow the classes. Where the graph's decoding is recognised, it need not say what they are.
vision::ExtraFields extra_fields(const Graph& graph) {
  using Kind = vision::ExtraFields::Kind;
  if (const std::optional<vision::ExtraFields> key_points = stated_key_point_fields(graph)) return *key_points;
  if (metadata_text(graph, "task") == "obb") return {Kind::angle, 1};
  if (const graph::TensorId planes = mask_prototypes(graph); planes != graph::kNone)
    return {Kind::mask, checked_cast<int>(graph.tensor(planes).shape[1])};
  const std::optional<DenseHead> head = find_dense_head(graph);
  return head ? head->extras.fields : vision::ExtraFields();
}

// The layout that `kind` means for one output, if its shape allows that.
std::optional<OutputLayout> fit(const Graph& graph, std::size_t output, HeadKind kind,
                                const vision::ExtraFields& extras) {
  const graph::Tensor& tensor = graph.tensor(graph.outputs[output].tensor);
  const Shape& shape = tensor.shape;
  if (tensor.type != DataType::float32 || shape.rank() != (kind == HeadKind::yolov7_nms ? 2 : 3)) return std::nullopt;
  OutputLayout layout{.kind = kind, .output = output, .extras = extras, .input_size = picture_size(graph)};
  const auto counts_cells = [&](int axis) { return is_cell_count(shape[axis], layout.input_size); };
  layout.fields_are_innermost = kind != HeadKind::yolov8 || (counts_cells(1) && !counts_cells(2));
  layout.fields = checked_cast<int>(shape[layout.fields_are_innermost ? shape.rank() - 1 : 1]);

  const int own_fields = layout.fields - extras.count;
  if (!needs_suppression(kind)) {
    return own_fields == (kind == HeadKind::end_to_end ? 6 : 7) ? std::optional(layout) : std::nullopt;
  }
  layout.classes = own_fields - (kind == HeadKind::yolov8 ? 4 : 5);
  layout.score_is_objectness =
      kind == HeadKind::yolov5 && layout.classes == 1 && anchor_family(graph) != AnchorFamily::yolov5;
  if (layout.classes < 1 || (kind == HeadKind::yolox && !counts_cells(1))) return std::nullopt;
  return layout;
}

// Asks the graph whether a layout that fits an output's shape is also what its nodes write there.
class Evidence {
 public:
  Evidence(Tracer& tracer, const OutputLayout& layout)
      : tracer_(tracer),
        finder_(tracer.finder()),
        graph_(tracer.graph()),
        layout_(layout),
        tensor_(graph_.outputs[layout.output].tensor),
        predictions_(graph_.tensor(tensor_).shape[layout.fields_are_innermost ? 1 : 2]) {}

  bool confirms() {
    switch (layout_.kind) {
      case HeadKind::yolov5:
        return (has_three_anchors() || has_constant_objectness()) && has_scores() && has_centres_in_pixels();
      case HeadKind::yolov8:
        return !layout_.fields_are_innermost && counts_cells(predictions_) && has_scores() && has_centres_in_pixels();
      case HeadKind::yolox:
        return has_scores() && has_raw_boxes();
      case HeadKind::yolox_decoded:
        return counts_cells(predictions_) && has_scores() && has_exponential_sizes() && has_centres_in_pixels();
      case HeadKind::end_to_end:
        return (has("TopK") || has("NonMaxSuppression")) && is_yolo() && writer_of(4) != "Cast";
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
    return {tensor_,
            layout_.fields_are_innermost ? prediction * layout_.fields + field : field * predictions_ + prediction};
  }

  // Not a number where the graph cannot be traced.
  double at_zero_logits(std::int64_t prediction, std::int64_t field) {
    if (graph_.tensor(tensor_).shape_is_bound || graph_.tensor(tensor_).shape.element_count() == 0) return NAN;
    return tracer_.value(element(prediction, field), Tracer::Logits::zero);
  }

  // YOLOv6 has no anchors, and fills YOLOv5's objectness with ones.
  bool has_constant_objectness() {
    return layout_.kind == HeadKind::yolov5 && counts_cells(predictions_) && node_of(4) == nullptr &&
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
    const int end = layout_.classes + (layout_.kind == HeadKind::yolov8 ? 4 : 5);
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

  // Ultralytics also exports RT-DETR, which samples its features and gives boxes as fractions.
  bool is_yolo() const {
    const std::string_view task = metadata_text(graph_, "task");
    if (task == "detect" || task == "segment" || task == "pose" || task == "obb") return !has("GridSample");
    return find_dense_head(graph_).has_value();
  }

  bool joins_image_box_class_and_score() const {
    const Node* node = finder_.producer(tensor_);
    return node != nullptr && node->op == "Concat" && node->inputs.size() == 4 &&
           graph_.tensor(node->inputs[1]).shape[1] == 4;
  }

  Tracer& tracer_;
  ElementFinder& finder_;
  const Graph& graph_;
  const OutputLayout& layout_;
  graph::TensorId tensor_;
  std::int64_t predictions_;
};

OutputLayout forced_layout(const Graph& graph, HeadKind kind, const vision::ExtraFields& extras) {
  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    if (const std::optional<OutputLayout> layout = fit(graph, output, kind, extras)) return *layout;
  }
  fail("the head \"{}\" does not fit the shape of any of the model's outputs: {}", head_name(kind),
       list_of_outputs(graph));
}

}  // namespace

std::string_view head_name(HeadKind kind) {
  switch (kind) {
    case HeadKind::yolov5:
      return "yolov5";
    case HeadKind::yolov8:
      return "yolov8";
    case HeadKind::yolox:
      return "yolox";
    case HeadKind::yolox_decoded:
      return "yolox-decoded";
    case HeadKind::end_to_end:
      return "end-to-end";
    case HeadKind::yolov7_nms:
      return "yolov7-nms";
  }
  return {};
}

HeadKind parse_head_kind(std::string_view name) {
  for (const HeadKind kind : kKinds) {
    if (name == head_name(kind)) return kind;
  }
  fail("there is no head named \"{}\"; the heads are {}", name, list_of_heads());
}

HeadKind kind_of(const DenseHead& head) {
  if (head.coding == BoxCoding::anchors) return HeadKind::yolov5;
  if (head.coding == BoxCoding::distances) return HeadKind::yolov8;
  return head.output == HeadOutput::rows_raw_boxes ? HeadKind::yolox : HeadKind::yolox_decoded;
}

bool takes_yolox_input(HeadKind kind) { return kind == HeadKind::yolox || kind == HeadKind::yolox_decoded; }

bool needs_suppression(HeadKind kind) { return kind != HeadKind::end_to_end && kind != HeadKind::yolov7_nms; }

OutputLayout find_output_layout(const Graph& graph, std::optional<HeadKind> forced) {
  const vision::ExtraFields extras = extra_fields(graph);
  if (forced) return forced_layout(graph, *forced, extras);
  const std::string_view task = metadata_text(graph, "task");
  if (task == "classify") fail("the model is a classifier, not a detector; use `thimble classify`");

  Tracer tracer(graph);
  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    for (const HeadKind kind : kKinds) {
      const std::optional<OutputLayout> layout = fit(graph, output, kind, extras);
      if (layout && Evidence(tracer, *layout).confirms()) return *layout;
    }
  }
  fail(
      "the model's outputs ({}) are not those of a detection head that thimble knows\n"
      "  `thimble run` gives its tensors, and `thimble classify` reads a classifier\n"
      "  if its layout is one of these, name it with --head: {}",
      list_of_outputs(graph), list_of_heads());
}

}  // namespace thimble::inspect
