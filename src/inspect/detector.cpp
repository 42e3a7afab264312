#include "inspect/detector.h"

#include <utility>

#include "inspect/resized_detector.h"

namespace thimble::inspect {
namespace {

constexpr int kUsualInputSide = 640;

bool has_fixed_picture(const graph::Graph& graph) {
  if (graph.inputs.size() != 1) return false;
  const graph::Shape& shape = graph.tensor(graph.inputs[0].tensor).shape;
  return shape.rank() == 4 && shape[height_axis_of(shape)] >= 0 && shape[height_axis_of(shape) + 1] >= 0;
}

}  // namespace

Head find_head(const graph::Graph& graph, std::optional<HeadKind> forced) {
  Head head{.dense = find_dense_head(graph)};
  if (head.dense) head.classes = head.dense->classes;
  // A graph with its own suppression has thresholds of its own, so it runs as written.
  if (head.dense && !forced && head.dense->selection != Selection::suppression) {
    head.kind = kind_of(*head.dense);
    return head;
  }
  head.layout = find_output_layout(graph, forced);
  head.kind = head.layout->kind;
  if (head.layout->classes > 0) head.classes = head.layout->classes;
  return head;
}

DetectorModel inspect_detector(const graph::Graph& graph, const PictureOptions& options,
                               std::optional<HeadKind> forced_head, Labels labels) {
  PictureOptions at_first = options;
  if (has_fixed_picture(graph)) at_first.input_size.reset();
  DetectorModel model{inspect_picture_model(graph, at_first, kUsualInputSide)};
  model.head = find_head(model.specialised, forced_head);
  if (options.input_size && *options.input_size != model.input.size) resize_detector(graph, *options.input_size, model);
  model.preprocessing = overridden(preset_named(takes_yolox_input(model.head.kind) ? "yolox" : "yolo"), options);
  model.names = ClassNames(std::move(labels), graph, model.head.classes, model.warnings);
  model.names.assume_coco_if_unnamed();
  if (model.head.anchors_are_assumed()) model.warnings.emplace_back(kAssumedAnchorsWarning);
  return model;
}

}  // namespace thimble::inspect
