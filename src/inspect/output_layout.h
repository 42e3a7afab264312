// Detections from the outputs of a graph that runs as written. The layout is decided from shapes, metadata and the
// nodes that write the output; where those do not settle it, the model is refused rather than guessed at.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "graph/graph.h"
#include "vision/candidates.h"

namespace thimble::inspect {

struct DenseHead;

// Boxes are in pixels of the network's input, and scores are probabilities.
enum class HeadKind {
  yolov5,         // [batch, predictions, cx cy w h objectness classes...], also v6, and v7 with `--grid`
  yolov8,         // [batch, cx cy w h classes..., predictions], also v5u, 11, and 26 without its TopK
  yolox,          // As yolov5, but with the box as an offset from its cell and the logarithm of its size, in strides
  yolox_decoded,  // As yolov5, with YOLOX's preprocessing
  end_to_end,  // [batch, boxes, x1 y1 x2 y2 score class]: v10, 26, and Ultralytics' embedded NMS. A rotated box is cx
               // cy w h
  yolov7_nms,  // [boxes, image x1 y1 x2 y2 class score]
};

// The names that `--head` takes. parse_head_kind() throws, listing them, for any other.
std::string_view head_name(HeadKind kind);
HeadKind parse_head_kind(std::string_view name);

// The family whose preprocessing a recognised head wants.
HeadKind kind_of(const DenseHead& head);

// True for BGR from 0 to 255, placed top left. All other kinds take RGB from 0 to 1, centred.
bool takes_yolox_input(HeadKind kind);

// False if the graph has already chosen its boxes.
bool needs_suppression(HeadKind kind);

struct OutputLayout {
  HeadKind kind = HeadKind::yolov5;
  std::size_t output = 0;  // An index into Graph::outputs.
  int classes = 0;         // 0 where rows name their class.
  int fields = 0;
  vision::ExtraFields extras;  // The last of them. The prototypes of masks are the second output.
  bool fields_are_innermost = true;
  bool score_is_objectness = false;
  std::array<int, 2> input_size{};  // Width and height, which give YOLOX's grids.
};

// `graph` is specialised. With `forced`, only the shapes have to fit. Throws if the head is unknown.
OutputLayout find_output_layout(const graph::Graph& graph, std::optional<HeadKind> forced = std::nullopt);

struct ScoreFilter {
  float threshold = 0.25F;       // A candidate's score is above it.
  bool multi_label = false;      // A candidate for each class above the threshold, instead of the best class only.
  std::span<const int> classes;  // The classes to keep, in any order; all if empty. The best is chosen before this.
};

// Adds the candidates of the batch's first picture. `shape` is the output's real shape. Allocates nothing.
void read_candidates(const OutputLayout& layout, const graph::Shape& shape, const float* values,
                     const ScoreFilter& filter, vision::CandidateList& out);

}  // namespace thimble::inspect
