#include "inspect/head/undecoded.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "inspect/head/graph_facts.h"
#include "inspect/metadata.h"

namespace thimble::inspect {
namespace {

using graph::Shape;
using graph::TensorId;

constexpr int kAnchorsPerLevel = 3;

// The anchors that each project publishes for COCO: widths and heights in pixels, for strides 8, 16, 32 and 64.
using StockAnchors = std::array<std::array<std::int16_t, 2 * kAnchorsPerLevel>, 4>;
constexpr StockAnchors kYolov5 = {{{10, 13, 16, 30, 33, 23}, {30, 61, 62, 45, 59, 119}, {116, 90, 156, 198, 373, 326}}};
constexpr StockAnchors kYolov7 = {
    {{12, 16, 19, 36, 40, 28}, {36, 75, 76, 55, 72, 146}, {142, 110, 192, 243, 459, 401}}};
constexpr StockAnchors kFourLevels = {{{19, 27, 44, 40, 38, 94},
                                       {96, 68, 86, 152, 180, 137},
                                       {140, 301, 303, 264, 238, 542},
                                       {436, 615, 739, 380, 925, 792}}};

// Checks that `output` is one convolution's result with its channels, as anchors and fields, moved around the cells.
std::optional<HeadLevel> match_level(Tracer& tracer, TensorId output) {
  const Shape& shape = tracer.graph().tensor(output).shape;
  if (shape.rank() != 5 || shape[1] != kAnchorsPerLevel || shape[4] < 6 || shape.element_count() == 0) {
    return std::nullopt;
  }
  const TensorId logits = tracer.logits_behind({output, 0});
  const Shape expected_shape{shape[0], shape[1] * shape[4], shape[2], shape[3]};
  if (logits == graph::kNone || tracer.graph().tensor(logits).shape != expected_shape) return std::nullopt;

  constexpr int kSamples = 17;
  for (int sample = 0; sample <= kSamples; ++sample) {
    const std::int64_t index = (shape.element_count() - 1) * sample / kSamples;
    const Position at = position_of(index, shape);
    const Element expected{logits, index_of({at[0], at[1] * shape[4] + at[4], at[2], at[3]}, expected_shape)};
    if (tracer.value({output, index}, Tracer::Logits::scattered) !=
        Tracer::logit(expected, Tracer::Logits::scattered)) {
      return std::nullopt;
    }
  }
  const auto [width, height] = picture_size(tracer.graph());
  return HeadLevel{.boxes = logits,
                   .objectness = logits,
                   .classes = logits,
                   .stride_x = std::round(static_cast<float>(width) / static_cast<float>(shape[3])),
                   .stride_y = std::round(static_cast<float>(height) / static_cast<float>(shape[2]))};
}

}  // namespace

std::optional<DenseHead> match_undecoded(Tracer& tracer) {
  const graph::Graph& graph = tracer.graph();
  if (graph.outputs.size() != 3 && graph.outputs.size() != 4) return std::nullopt;
  DenseHead head;
  for (const graph::Port& port : graph.outputs) {
    std::optional<HeadLevel> level = match_level(tracer, port.tensor);
    if (!level) return std::nullopt;
    const int classes = static_cast<int>(graph.tensor(port.tensor).shape[4]) - 5;
    if (!head.levels.empty() && classes != head.classes) return std::nullopt;
    head.classes = classes;
    head.levels.push_back(std::move(*level));
  }
  std::ranges::sort(head.levels, {}, &HeadLevel::stride_x);

  const StockAnchors& three_levels = anchor_family(graph) == AnchorFamily::yolov7 ? kYolov7 : kYolov5;
  const StockAnchors& stock = head.levels.size() == 4 ? kFourLevels : three_levels;
  std::vector<float> sizes = stated_anchors(graph);
  head.anchors_are_assumed = sizes.size() != head.levels.size() * 2 * kAnchorsPerLevel;
  if (head.anchors_are_assumed) {
    sizes.clear();
    for (const auto& level : stock) sizes.insert(sizes.end(), level.begin(), level.end());
  }
  for (std::size_t i = 0; i < head.levels.size(); ++i) {
    HeadLevel& level = head.levels[i];
    if (level.stride_x != static_cast<float>(8 << i) || level.stride_y != level.stride_x) return std::nullopt;
    for (std::size_t anchor = i * kAnchorsPerLevel; anchor < (i + 1) * kAnchorsPerLevel; ++anchor) {
      level.anchors.push_back({sizes[2 * anchor], sizes[2 * anchor + 1]});
    }
  }
  return head;
}

}  // namespace thimble::inspect
