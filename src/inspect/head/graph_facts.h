// What the rest of a specialised graph says about its head.
#pragma once

#include <array>
#include <string_view>

#include "graph/graph.h"

namespace thimble::inspect {

// The width and height of the first input, which is NCHW or NHWC. Zeros if it is no picture.
std::array<int, 2> picture_size(const graph::Graph& graph);

// A segmentation model's second output, which has a quarter of the picture's sides. kNone for any other model.
graph::TensorId mask_prototypes(const graph::Graph& graph);

bool has_operator(const graph::Graph& graph, std::string_view op);

enum class AnchorFamily { yolov5, yolov7, yolov7_tiny };

// These share one head, so only their backbones tell them apart.
AnchorFamily anchor_family(const graph::Graph& graph);

}  // namespace thimble::inspect
