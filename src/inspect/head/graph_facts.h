// What the rest of a specialised graph says about its head.
#pragma once

#include <array>
#include <string_view>

#include "graph/graph.h"
#include "inspect/head/elements.h"

namespace thimble::inspect {

// The width and height of the first input, which is NCHW or NHWC. Zeros if it is no picture.
std::array<int, 2> picture_size(const graph::Graph& graph);

// Whether it is planes with a quarter of the picture's sides.
bool could_be_prototypes(const graph::Graph& graph, graph::TensorId id);

// A segmentation model's second output. kNone for any other model.
graph::TensorId mask_prototypes(const graph::Graph& graph);

bool has_operator(const graph::Graph& graph, std::string_view op);

// The mean bias of some outputs of the layer that makes `result`, which may be rounded; of all if `count` is 0. It is 0
// where there is no bias.
double mean_bias(ElementFinder& finder, graph::TensorId result, int first = 0, int count = 0);

enum class AnchorFamily { yolov5, yolov7, yolov7_tiny };

// These share one head, so only their backbones tell them apart.
AnchorFamily anchor_family(const graph::Graph& graph);

}  // namespace thimble::inspect
