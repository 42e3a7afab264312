// The entries of a model's metadata that thimble understands, as types. Exporters write them with Python's str(), so a
// list of numbers may come in any brackets. One scanner reads them all.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "vision/candidates.h"
#include "vision/crops.h"
#include "vision/letterbox.h"

namespace thimble::inspect {

inline constexpr int kMostInputSide = 32768;

// The decimal numbers in `text`, in any locale. All else separates them: "[[10, 13.5], (-2, 1e2)]" has four.
std::vector<double> scan_numbers(std::string_view text);

// Empty if there is no such entry.
std::string_view metadata_text(const graph::Graph& graph, std::string_view key);

// `imgsz`: one side, or the height and width.
std::optional<vision::Size> stated_input_size(const graph::Graph& graph);

// `stride`: the largest, if there are several.
std::optional<int> stated_stride(const graph::Graph& graph);

// `anchors`: widths and heights in pixels, alternating. Empty if they are absent, or if one is no size.
std::vector<float> stated_anchors(const graph::Graph& graph);

// `kpt_shape`: the number of key points, and the values of each.
std::optional<vision::ExtraFields> stated_key_point_fields(const graph::Graph& graph);

// `margin`: what a text reader wants around a box. Throws unless it is two fractions.
std::optional<vision::Margin> stated_margin(const graph::Graph& graph);

}  // namespace thimble::inspect
