#include "inspect/classifier.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/ranks.h"
#include "inspect/head/map_parts.h"
#include "inspect/input_evidence.h"
#include "inspect/metadata.h"
#include "inspect/output_layout.h"

namespace thimble::inspect {
namespace {

constexpr int kUsualClassifierSide = 224;

// Ultralytics' classifiers take samples of 0 to 1, and are best cropped without a margin.
constexpr Preprocessing kUltralyticsPreprocessing{.fit = vision::Fit::crop, .crop_fraction = 1};

// 0 unless all but one of the axes after the batch are 1.
int count_classes(const graph::Shape& shape) {
  if (shape.rank() == 0) return 0;
  const std::span extents(shape.begin() + (shape.rank() > 1 ? 1 : 0), shape.end());
  if (std::ranges::count(extents, 1) + 1 < std::ssize(extents)) return 0;
  return checked_cast<int>(std::ranges::max(extents));
}

bool ends_in_probabilities(const graph::Graph& graph) {
  graph::TensorId tensor = graph.outputs[0].tensor;
  for (const graph::Node& node : graph.nodes | std::views::reverse) {
    if (node.outputs.empty() || node.outputs[0] != tensor) continue;
    const bool keeps_values = graph::is_one_of(node.op,
                                               "Identity Cast Flatten Reshape Squeeze Unsqueeze Transpose "
                                               "QuantizeLinear DequantizeLinear FakeQuantize");
    if (!keeps_values) return graph::is_one_of(node.op, "Softmax Sigmoid");
    tensor = node.input(0);
  }
  return false;
}

// A detector's scores can have a classifier's shape. They then have boxes beside them, or stand for places.
bool scores_places(const graph::Graph& graph, int scores) {
  const auto has_boxes = [&](const graph::Port& port) {
    const graph::Shape& shape = graph.tensor(port.tensor).shape;
    return shape.rank() >= 2 && shape[shape.rank() - 1] == kBoxFields && shape[shape.rank() - 2] == scores;
  };
  if (scores > 1 && std::ranges::any_of(graph.outputs, has_boxes)) return true;
  ConstantReader constants;
  ElementFinder finder(graph, constants);
  const std::optional<std::vector<MapPart>> parts = find_map_parts(finder, 0);
  if (!parts || finder.producer(parts->front().range.map)->op != "Conv") return false;
  const graph::Shape& map = graph.tensor(parts->front().range.map).shape;
  return map[2] * map[3] > 1 && (map[1] == 1 || graph.outputs.size() > 1);
}

}  // namespace

ClassifierModel inspect_classifier(const graph::Graph& graph, const PictureOptions& options, Labels labels) {
  ClassifierModel model{inspect_picture_model(graph, options, kUsualClassifierSide)};
  const graph::Tensor& output = model.specialised.tensor(model.specialised.outputs[0].tensor);
  const int classes = output.shape_is_bound ? 0 : count_classes(output.shape);
  if (classes == 0 || output.type != DataType::float32) {
    fail("the model's output is {} {}, not a score for each class; use `thimble detect` or `thimble run`",
         graph::type_name(output.type), output.shape.to_string());
  }
  if (scores_places(model.specialised, classes)) {
    fail(
        "the model's outputs ({}) score places in the picture, so it is no classifier; use `thimble detect` or "
        "`thimble run`",
        list_of_outputs(model.specialised));
  }
  model.gives_probabilities = ends_in_probabilities(model.specialised);
  model.names = ClassNames(std::move(labels), graph, classes, model.warnings);

  const bool is_ultralytics = metadata_text(graph, "task") == "classify";
  const Preprocessing usual = is_ultralytics ? kUltralyticsPreprocessing : preset_named("imagenet");
  const std::optional<Preprocessing> own = preprocessing_for_own_scaling(model.specialised, usual);
  model.preprocessing = overridden(own.value_or(usual), options);
  if (model.input.type != DataType::uint8 && !is_ultralytics && !own && !options.sets_normalisation())
    model.warnings.emplace_back("the model does not say how to prepare its pictures; assuming --preprocess imagenet");
  return model;
}

}  // namespace thimble::inspect
