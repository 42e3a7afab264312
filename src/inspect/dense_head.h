// A detection head that predicts boxes at every cell of some feature maps, as all YOLO families do. Once it is
// recognised, the engine decodes cells as their rows appear instead of running the graph's own decoding nodes.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "vision/candidates.h"

namespace thimble::inspect {

struct OutputLayout;

// In YOLOv5's order, a prediction's fields are its box, its objectness, its classes, and then any extra fields.
inline constexpr int kBoxFields = 4;
inline constexpr int kObjectnessField = 4;
inline constexpr int kFieldsBeforeClasses = 5;

// With s the sigmoid, t a cell's box logits, and (x, y) the cell:
enum class BoxCoding {
  anchors,    // YOLOv5, v7: centre = (2 s(t0, t1) - 0.5 + (x, y)) * stride, size = (2 s(t2, t3))^2 * anchor
  offsets,    // YOLOX, YuNet: centre = ((t0, t1) + (x, y)) * stride, size = exp(t2, t3) * stride
  distances,  // YOLOv8 and later: left, top, right and bottom, in strides from (x, y) + `cell_offset`. With `bins`
              // above 1, each is the mean bin index under the softmax of `bins` logits; with one bin it is the logit
              // itself.
  darknet,    // YOLOv3, v4: centre = (s(t0, t1) + (x, y)) * stride, size = exp(t2, t3) * anchor
  priors,     // SSD, RetinaFace: centre = ((x, y) + 0.5) * stride + 0.1 (t0, t1) * anchor,
              // size = exp(0.2 (t2, t3)) * anchor
};

// How a prediction's objectness o, which is 1 if it has none, and its class logits c give its scores.
enum class ScoreCoding {
  sigmoids,       // s(o) * s(c)
  root,           // YuNet: the square root of that
  objectness,     // A one-class YOLOv7 never trains its class output: s(o)
  softmax,        // RetinaFace: over the classes and a background, which comes before them
  probabilities,  // PicoDet: the maps hold scores already
};

// Heads that are trained on the same kind of input.
enum class Family { yolo, yolox, nanodet, picodet, yunet, scrfd, retinaface, ssd, detr };

// How logits t become a prediction's extra fields. A mask's coefficients are the logits themselves.
//
//   key points   (x, y) = (point_gain * (t0, t1) + point_offset + the cell) * stride, and the score is s(t2).
//                If they scale with anchors, the gain is counted in anchors and not in strides.
//   angle        (s(t) - 0.25) * pi if it is squashed, and otherwise t. The distances are along the turned axes.
struct HeadExtras {
  vision::ExtraFields fields;
  float point_gain = 0;
  float point_offset = 0;
  bool points_scale_with_anchors = false;
  bool angle_is_squashed = false;
  graph::TensorId prototypes = graph::kNone;  // For masks: [batch, fields.count, height, width].

  bool operator==(const HeadExtras&) const = default;
};

// The form of the tensor that the graph's decoding nodes write. Predictions run by level, anchor, y, x, and their
// scores are sigmoids. Extra fields follow the classes.
enum class HeadOutput {
  none,             // There is no such tensor, so there is nothing to replace.
  rows,             // [batch, predictions, cx cy w h objectness classes...]
  rows_raw_boxes,   // The same, with the four box logits as they are.
  columns,          // [batch, cx cy w h classes..., predictions]
  columns_corners,  // [batch, x1 y1 x2 y2 classes..., predictions]
};

// How the graph itself goes on to choose among the predictions.
enum class Selection {
  none,
  top_k,        // YOLOv10 and 26: the `top_k` best predictions. They need no suppression.
  suppression,  // NonMaxSuppression or its like for rotated boxes, with thresholds that were fixed at export.
};

// Where some fields of a level's predictions are: consecutive channels of an NCHW tensor, for each anchor.
struct LogitRange {
  graph::TensorId map = graph::kNone;
  int first_channel = 0;
  int anchor_step = 0;

  explicit operator bool() const { return map != graph::kNone; }
};

struct HeadLevel {
  LogitRange boxes;
  LogitRange objectness;
  LogitRange classes;
  LogitRange extras;
  int per_cell = 1;  // Predictions.
  float stride_x = 0;
  float stride_y = 0;
  std::vector<std::array<float, 2>> anchors;  // Width and height in pixels; empty unless the coding uses them.

  // Each once, in the order of the boxes, the classes, the objectness and the extra fields.
  std::vector<graph::TensorId> maps() const;
};

// What the levels of a head have in common.
struct HeadCoding {
  BoxCoding coding = BoxCoding::anchors;
  ScoreCoding scoring = ScoreCoding::sigmoids;
  int classes = 0;
  int bins = 1;
  float cell_offset = 0.5F;
  HeadExtras extras;

  bool operator==(const HeadCoding&) const = default;
};

struct DenseHead : HeadCoding {
  Family family = Family::yolo;
  std::vector<HeadLevel> levels;
  HeadOutput output = HeadOutput::none;
  // The tensor in that form: a graph output, or the one that the graph's own TopK or NMS goes on from.
  graph::TensorId decoded = graph::kNone;
  Selection selection = Selection::none;
  int top_k = 0;
  bool ranks_pairs = false;  // Its TopK can choose a prediction again for another class.
  // The graph quantises while it decodes, so `decoded` holds only an approximation of the formulas above.
  bool graph_rounds = false;
  // A graph that stops at logits holds no anchors. Unless its metadata does, they are its family's stock ones.
  bool anchors_are_assumed = false;
};

// True for the result of a 1x1, stride-1, ungrouped Conv with constant weights, which a head can compute cell by cell.
bool is_pointwise_conv(const graph::Graph& graph, const graph::Node& node);

// `graph` is specialised. Returns nothing unless the graph computes just what the head describes.
std::optional<DenseHead> find_dense_head(const graph::Graph& graph);

// The head whose predictions the outputs hold in this layout, if the graph computes just those.
std::optional<DenseHead> find_dense_head(const graph::Graph& graph, const OutputLayout& layout);

// A tensor of predictions on the way to the outputs, whatever the graph does after it.
std::optional<DenseHead> find_inner_head(const graph::Graph& graph);

}  // namespace thimble::inspect
