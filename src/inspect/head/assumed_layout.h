// The layouts that have names, for an output whose fields cannot be traced. The user names one, or else it is taken
// only where the output's shape, the metadata and the nodes that write it agree.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "inspect/output_layout.h"

namespace thimble::inspect {

// Boxes are in pixels of the network's input, and scores are probabilities.
enum class HeadKind {
  yolov5,         // [batch, predictions, cx cy w h objectness classes...], also v6, and v7 with `--grid`
  yolov8,         // [batch, cx cy w h classes..., predictions], also v5u, 11, and 26 without its TopK
  yolox,          // As yolov5, but with the box as an offset from its cell and the logarithm of its size, in strides
  yolox_decoded,  // As yolov5, with YOLOX's preprocessing
  end_to_end,     // [batch, boxes, x1 y1 x2 y2 score class]: v10, 26, Ultralytics' NMS. A rotated box is cx cy w h
  yolov7_nms,     // [boxes, image x1 y1 x2 y2 class score]
};

// The names that `--head` takes.
std::string_view head_name(HeadKind kind);
std::optional<HeadKind> head_named(std::string_view name);
std::string list_of_heads();

// `graph` is specialised. `extras` are the last fields. Only the shapes have to fit; it throws if none does.
OutputLayout named_layout(const graph::Graph& graph, HeadKind kind, const vision::ExtraFields& extras);

struct LikelyLayout {
  HeadKind kind;
  OutputLayout layout;
};

// `is_yolo` says that the outputs are known to come from one.
std::optional<LikelyLayout> likely_layout(const graph::Graph& graph, const vision::ExtraFields& extras, bool is_yolo);

}  // namespace thimble::inspect
