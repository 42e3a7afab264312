// A detection head that predicts boxes at every cell of some feature maps, as all YOLO families do. Once it is
// recognised, the engine decodes cells as their rows appear instead of running the graph's own decoding nodes.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "vision/candidates.h"

namespace thimble::inspect {

// A prediction's fields are its box, its objectness if it has one, its classes, and then any extra fields.
inline constexpr int kBoxFields = 4;
inline constexpr int kObjectnessField = 4;
inline constexpr int kFieldsBeforeClasses = 5;

// With s the sigmoid, t a cell's box logits, and (x, y) the cell:
enum class BoxCoding {
  anchors,    // YOLOv5, v7: centre = (2 s(t0, t1) - 0.5 + (x, y)) * stride, size = (2 s(t2, t3))^2 * anchor
  offsets,    // YOLOX: centre = ((t0, t1) + (x, y)) * stride, size = exp(t2, t3) * stride
  distances,  // YOLOv8 and later: left, top, right and bottom, in strides from (x + 0.5, y + 0.5). With `bins` above 1,
              // each is the mean bin index under the softmax of `bins` logits; with one bin it is the logit itself.
};

// How logits t become a prediction's extra fields. A mask's coefficients are the logits themselves.
//
//   key points   (x, y) = (point_gain * (t0, t1) + point_offset + the cell) * stride, and the score is s(t2)
//   angle        (s(t) - 0.25) * pi if it is squashed, and otherwise t. The distances are along the turned axes.
struct HeadExtras {
  vision::ExtraFields fields;
  float point_gain = 0;
  float point_offset = 0;
  bool angle_is_squashed = false;
  graph::TensorId prototypes = graph::kNone;  // For masks: [batch, fields.count, height, width].
};

// The form of the tensor that the graph's decoding nodes write. Predictions run by level, anchor, y, x, and their
// scores are sigmoids. Extra fields follow the classes.
enum class HeadOutput {
  none,             // The graph stops at logits, so there is nothing to replace.
  rows,             // [batch, predictions, cx cy w h objectness classes...]
  rows_raw_boxes,   // The same, with the four box logits as they are.
  columns,          // [batch, cx cy w h classes..., predictions]
  columns_corners,  // [batch, x1 y1 x2 y2 classes..., predictions]
};

// How the graph itself goes on to choose among the predictions.
enum class Selection {
  none,
  top_k,        // YOLOv10 and 26: the `top_k` best pairs of prediction and class. They need no suppression.
  suppression,  // NonMaxSuppression or its like for rotated boxes, with thresholds that were fixed at export.
};

// Each tensor is NCHW logits from a 1x1, stride-1, ungrouped Conv with constant weights, directly or through one
// FakeQuantize. With `anchors` coding all are the same tensor, of anchors * (5 + classes + extra fields) channels.
struct HeadLevel {
  graph::TensorId boxes = graph::kNone;
  graph::TensorId objectness = graph::kNone;  // kNone with `distances` coding.
  graph::TensorId classes = graph::kNone;
  graph::TensorId extras = graph::kNone;
  float stride_x = 0;
  float stride_y = 0;
  std::vector<std::array<float, 2>> anchors;  // Width and height in pixels; empty unless the coding is `anchors`.
};

struct DenseHead {
  BoxCoding coding = BoxCoding::anchors;
  int classes = 0;
  int bins = 1;
  HeadExtras extras;
  std::vector<HeadLevel> levels;
  HeadOutput output = HeadOutput::none;
  // The tensor in that form: a graph output, or the one that the graph's own TopK or NMS goes on from.
  graph::TensorId decoded = graph::kNone;
  Selection selection = Selection::none;
  int top_k = 0;
  // The graph quantises while it decodes, so `decoded` holds only an approximation of the formulas above.
  bool graph_rounds = false;
  // A graph that stops at logits holds no anchors. Unless its metadata does, they are its family's stock ones.
  bool anchors_are_assumed = false;
  // A one-class YOLOv7 never trains its class output, and its score is the objectness alone.
  bool score_is_objectness = false;
};

// `graph` is specialised. Returns nothing unless the graph computes just what the head describes.
std::optional<DenseHead> find_dense_head(const graph::Graph& graph);

}  // namespace thimble::inspect
