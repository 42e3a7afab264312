#include "inspect/detector.h"

#include <utility>

namespace thimble::inspect {
namespace {

constexpr int kUsualInputSide = 640;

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
  DetectorModel model{inspect_picture_model(graph, options, kUsualInputSide)};
  model.head = find_head(model.specialised, forced_head);
  model.preprocessing = overridden(preset_named(takes_yolox_input(model.head.kind) ? "yolox" : "yolo"), options);
  model.names = ClassNames(std::move(labels), graph, model.head.classes, model.warnings);
  model.names.assume_coco_if_unnamed();
  if (model.head.anchors_are_assumed()) model.warnings.emplace_back(kAssumedAnchorsWarning);
  return model;
}

}  // namespace thimble::inspect
