// Where the detections are in the outputs of a graph that runs as written. A layout comes from tracing the graph
// (head/traced_layout.h), from the user (head_choice.h), or as a last resort from shapes (head/assumed_layout.h).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "graph/graph.h"
#include "vision/candidates.h"

namespace thimble::inspect {

// Some consecutive fields of a tensor that is seen as a table, with a row for each prediction. The fields are one of
// its axes and all other axes count rows, so [1, 8400, 84] and [1, 84, 8400] are the same table.
struct Fields {
  graph::TensorId tensor = graph::kNone;
  int width = 0;           // All of the table's fields.
  std::int64_t inner = 1;  // The elements after their axis.
  int first = 0;
  int count = 0;  // 0 if the layout has no such fields.

  // All fields of the tensor, along `axis`.
  static Fields along(const graph::Graph& graph, graph::TensorId tensor, int axis);
  // Each element of the tensor is a row.
  static Fields single(graph::TensorId tensor) { return {tensor, 1, 1, 0, 1}; }

  explicit operator bool() const { return count > 0; }
  Fields part(int offset, int length) const { return {tensor, width, inner, first + offset, length}; }
  std::int64_t index(std::int64_t row, int field) const {
    return (row / inner * width + first + field) * inner + row % inner;
  }
  std::int64_t rows_in(const graph::Shape& shape) const { return shape.element_count() / width; }
};

// Key points that are written in fractions have at most this many fields.
inline constexpr int kMostFractionFields = 512;

enum class BoxForm {
  corners,   // x1 y1 x2 y2
  centres,   // cx cy w h
  top_left,  // x1 y1 w h
  offsets,   // As BoxCoding::offsets, on levels of strides 8, 16, 32 and so on
};

enum class ScoreForm {
  probabilities,
  logits,
  softmax_logits,  // With a background on one side of the classes.
  objectness,      // As ScoreCoding::objectness
};

enum class Background { none, before, after };

// How far the graph has chosen among its predictions.
enum class Chosen {
  none,
  best,        // It needs no suppression, though it may give one box for several classes.
  suppressed,  // With thresholds that were fixed at export.
};

struct OutputLayout {
  Fields boxes;
  Fields objectness;
  Fields scores;       // One for each class and the background, or one beside `class_index`.
  Fields class_index;  // Of any type, like the next two.
  Fields image;        // Where the rows of a batch's pictures are mixed.
  Fields row_count;    // One number for each picture. Later rows are padding.
  Fields extras;

  BoxForm form = BoxForm::centres;
  bool y_first = false;
  bool in_fractions = false;  // Of the input's sides, and not in its pixels. So are key points.
  ScoreForm score_form = ScoreForm::probabilities;
  Background background = Background::none;
  Chosen chosen = Chosen::none;
  vision::ExtraFields extra_fields;
  graph::TensorId prototypes = graph::kNone;  // For masks.
  int classes = 0;                            // 0 where only the rows tell.
  std::int64_t batch = 1;
  std::array<int, 2> input_size{};  // Width and height.
  // The graph has not shown it to be right, so the values of each run are checked more closely.
  bool is_unproven = false;
};

// Such as `"boxes" 1x300x4, "scores" 1x300`, for messages.
std::string list_of_outputs(const graph::Graph& graph);

}  // namespace thimble::inspect
