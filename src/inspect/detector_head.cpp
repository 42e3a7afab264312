#include "inspect/detector_head.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/edit.h"
#include "graph/ranks.h"
#include "inspect/head/described.h"
#include "inspect/head/graph_facts.h"
#include "inspect/head/stock_anchors.h"
#include "inspect/head/traced_layout.h"
#include "inspect/metadata.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Shape;
using graph::TensorId;
using Extra = vision::ExtraFields::Kind;

// The fields that follow the classes. Where the graph's decoding is recognised, it need not say what they are.
vision::ExtraFields last_fields(const Graph& graph, const std::optional<DenseHead>& inner) {
  if (const std::optional<vision::ExtraFields> key_points = stated_key_point_fields(graph)) return *key_points;
  if (metadata_text(graph, "task") == "obb") return {Extra::angle, 1};
  if (const TensorId planes = mask_prototypes(graph); planes != kNone)
    return {Extra::mask, checked_cast<int>(graph.tensor(planes).shape[1])};
  return inner ? inner->extras.fields : vision::ExtraFields();
}

bool is_from_ultralytics(const Graph& graph) {
  const std::string_view task = metadata_text(graph, "task");
  return !task.empty() && graph::is_one_of(task, "detect segment pose obb");
}

Head banded(DenseHead dense) {
  Head head{.family = dense.family, .classes = dense.classes};
  if (dense.anchors_are_assumed) {
    head.warnings.emplace_back(
        "the model does not hold its anchors, so the stock ones are assumed; boxes are wrong if it has others");
  }
  head.dense = std::move(dense);
  return head;
}

// `dense` lets lowering replace the graph's own decoding.
Head as_written(const Graph& graph, OutputLayout layout, Family family, std::optional<DenseHead> dense) {
  if (layout.extra_fields.kind == Extra::mask) layout.prototypes = mask_prototypes(graph);
  const int classes = layout.classes == 0 && dense ? dense->classes : layout.classes;
  return {family, classes, std::move(dense), layout};
}

Family family_of(HeadKind kind, const std::optional<DenseHead>& inner) {
  if (kind == HeadKind::yolox || kind == HeadKind::yolox_decoded) return Family::yolox;
  const bool says_family = kind != HeadKind::end_to_end && kind != HeadKind::yolov7_nms;
  return says_family || !inner ? Family::yolo : inner->family;
}

std::optional<Head> traced_head(const Graph& graph, const std::optional<DenseHead>& dense,
                                const std::optional<DenseHead>& inner) {
  std::optional<TracedLayout> traced = trace_layout(graph, last_fields(graph, inner), inner ? &*inner : nullptr);
  if (!traced) return std::nullopt;
  if (traced->reads_inner) return banded(inner.value());
  OutputLayout& layout = traced->layout;
  // Elsewhere, a TopK may only be there to shorten the list for a suppression outside the graph.
  if (traced->ranks && layout.chosen == Chosen::none && is_from_ultralytics(graph))
    layout.chosen = has_operator(graph, "Log") ? Chosen::suppressed : Chosen::best;
  Head head = as_written(graph, layout, inner ? inner->family : traced->family, dense);
  if (std::optional<DenseHead> own = find_dense_head(graph, head.layout.value())) return banded(std::move(*own));
  return head;
}

std::optional<Head> likely_head(const Graph& graph, const std::optional<DenseHead>& dense,
                                const std::optional<DenseHead>& inner) {
  // Ultralytics also exports RT-DETR, which samples its features.
  const bool is_yolo = dense || (is_from_ultralytics(graph) && !has_operator(graph, "GridSample"));
  const std::optional<LikelyLayout> likely = likely_layout(graph, last_fields(graph, inner), is_yolo);
  if (!likely) return std::nullopt;
  Head head = as_written(graph, likely->layout, family_of(likely->kind, inner), dense);
  // Only after a selection is nothing known of them.
  if (!likely->layout.class_index) return head;
  head.warnings.push_back(
      format("the fields of the model's output cannot be traced, so --head {} is assumed", head_name(likely->kind)));
  return head;
}

std::optional<Head> recognise(const Graph& graph) {
  const std::optional<DenseHead> dense = find_dense_head(graph);
  // A graph with its own suppression has thresholds of its own, so it runs as written.
  if (dense && dense->selection != Selection::suppression) return banded(*dense);
  if (metadata_text(graph, "task") == "classify") return std::nullopt;
  const std::optional<DenseHead> inner = dense ? dense : find_inner_head(graph);
  std::optional<Head> head = traced_head(graph, dense, inner);
  return head ? head : likely_head(graph, dense, inner);
}

// The prototypes of masks belong to whichever head is kept.
void keep_output(Graph& graph, std::string_view name) {
  const auto port = std::ranges::find(graph.outputs, name, &graph::Port::name);
  if (port == graph.outputs.end()) fail("the model has no output \"{}\", but {}", name, list_of_outputs(graph));
  std::vector<graph::Port> kept{*port};
  for (const graph::Port& other : graph.outputs) {
    if (kept.size() == 1 && other.name != name && could_be_prototypes(graph, other.tensor)) kept.push_back(other);
  }
  graph.outputs = std::move(kept);
  graph::remove_unused(graph);
}

// The output that has the head's boxes.
const graph::Port* output_of(const Graph& graph, const Head& head) {
  std::vector<bool> follows(graph.tensors.size());
  const TensorId decoded = head.dense ? head.dense->decoded : kNone;
  follows[head.layout        ? head.layout->boxes.tensor
          : decoded != kNone ? decoded
                             : head.dense.value().levels[0].boxes.map] = true;
  for (const graph::Node& node : graph.nodes) {
    const bool reads = std::ranges::any_of(node.inputs, [&](TensorId id) { return id != kNone && follows[id]; });
    for (const TensorId id : node.outputs) {
      if (id != kNone && reads) follows[id] = true;
    }
  }
  const auto port = std::ranges::find_if(graph.outputs, [&](const graph::Port& each) { return follows[each.tensor]; });
  return port != graph.outputs.end() ? &*port : nullptr;
}

// YOLOv9 is trained with two heads, and some exports keep both.
void warn_of_other_heads(const Graph& graph, Head& head) {
  const graph::Port* used = graph.outputs.size() > 1 ? output_of(graph, head) : nullptr;
  if (used == nullptr) return;
  for (const graph::Port& port : graph.outputs) {
    const Shape& shape = graph.tensor(port.tensor).shape;
    if (&port == used || shape.rank() != graph.tensor(used->tensor).shape.rank() || shape.rank() > 3) continue;
    if (shape.rank() < 2 || std::min(shape[shape.rank() - 1], shape[shape.rank() - 2]) <= kBoxFields) continue;
    if (head.is_banded() && head.dense->output == HeadOutput::none && shape != graph.tensor(used->tensor).shape)
      continue;
    if (head.layout && port.tensor == head.layout->scores.tensor) continue;
    Graph alone = graph;
    keep_output(alone, port.name);
    if (!recognise(alone)) continue;
    head.warnings.push_back(
        format("the model has two heads, and \"{0}\" is used; --head output:{1} takes the other, and "
               "--head output:{0} this one without a warning",
               used->name, port.name));
    return;
  }
}

Head described(const Graph& graph, const HeadChoice& choice) {
  const HeadDescription& description = choice.description.value();
  try {
    if (description.coding) return banded(described_head(graph, description, choice.anchors));
    return as_written(graph, described_layout(graph, description), Family::yolo, std::nullopt);
  } catch (const Error& error) {
    fail("{}: {}", choice.origin, error.what());
  }
}

}  // namespace

Head find_head(Graph& graph, const HeadChoice& choice) {
  if (!choice.output.empty()) keep_output(graph, choice.output);
  if (choice.description) return described(graph, choice);
  if (choice.kind) {
    const std::optional<DenseHead> dense = find_dense_head(graph);
    return as_written(graph, named_layout(graph, *choice.kind, last_fields(graph, dense)),
                      family_of(*choice.kind, dense), dense);
  }
  std::optional<Head> head = recognise(graph);
  if (!head && metadata_text(graph, "task") == "classify")
    fail("the model is a classifier, not a detector; use `thimble classify`");
  if (!head) {
    fail(
        "the model's outputs ({}) are not those of a detection head that thimble knows\n"
        "  `thimble run` gives its tensors, and `thimble classify` reads a classifier\n"
        "  if it is a detector, describe its head in a few lines of YAML for --head FILE.yaml, as in docs/models.md:\n"
        "    boxes: OUTPUT[0:4]\n"
        "    scores: OUTPUT[4:]\n"
        "    coding: corners\n"
        "  or if its layout is one of these, name it with --head: {}",
        list_of_outputs(graph), list_of_heads());
  }
  if (!choice.anchors.empty()) {
    if (!head->is_banded() || head->dense->output != HeadOutput::none || head->dense->levels[0].anchors.empty())
      fail("{}: the model has no use for `anchors`", choice.origin);
    require_anchors(choice.anchors, *head->dense);
    head = banded(std::move(*head->dense));
  }
  warn_of_other_heads(graph, *head);
  return std::move(*head);
}

}  // namespace thimble::inspect
