#include "inspect/dense_model.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/ranks.h"
#include "graph/uses.h"
#include "inspect/head/elements.h"

namespace thimble::inspect {
namespace {

constexpr int kUsualDenseSide = 640;

const graph::Port& output_named(const graph::Graph& graph, std::string_view name) {
  const auto port = name.empty() ? graph.outputs.begin() : std::ranges::find(graph.outputs, name, &graph::Port::name);
  if (port != graph.outputs.end()) return *port;
  std::string names;
  for (const graph::Port& each : graph.outputs) names += format("{}\"{}\"", names.empty() ? "" : ", ", each.name);
  fail("the model has no output \"{}\"; it has {}", name, names);
}

graph::Shape without_ones(const graph::Shape& shape) {
  graph::Shape rest;
  for (const std::int64_t extent : shape) {
    if (extent != 1) rest.push_back(extent);
  }
  return rest;
}

bool is_map(const graph::Tensor& tensor) {
  return tensor.type == DataType::float32 && tensor.shape.rank() == 4 && !tensor.shape_is_bound && !tensor.constant;
}

}  // namespace

DenseOutput find_dense_output(const graph::Graph& graph, std::string_view name) {
  const graph::Port& port = output_named(graph, name);
  const graph::Uses uses(graph);
  DenseOutput output{port.tensor};
  int class_axis = -1;
  bool is_cast = false;
  // Only a class's number may pass through a Cast, which would change any other value.
  while (const graph::Node* node = uses.producer(output.tensor)) {
    const graph::Tensor& tensor = graph.tensor(output.tensor);
    if (class_axis >= 0 || (is_map(tensor) && node->op != "Cast" && !is_cast) || node->input(0) == graph::kNone) break;
    const graph::Shape& before = graph.tensor(node->input(0)).shape;
    if (node->op == "ArgMax") {
      class_axis = axis_of(node->integer("axis", 0), before);
    } else if (!graph::is_one_of(node->op, "Cast Identity Reshape Squeeze Unsqueeze") ||
               without_ones(before) != without_ones(tensor.shape)) {
      break;
    }
    is_cast = is_cast || node->op == "Cast";
    output.tensor = node->input(0);
  }
  if (is_cast && class_axis < 0) output.tensor = port.tensor;

  const graph::Shape& shape = graph.tensor(output.tensor).shape;
  const bool has_axes = is_map(graph.tensor(output.tensor)) && (class_axis < 0 || class_axis % 2 == 1);
  output.has_channels_last = has_axes && (class_axis >= 0 ? class_axis == 3 : shape[3] < shape[1]);
  const int rows = output.has_channels_last ? 1 : 2;
  if (!has_axes || shape.element_count() == 0 || shape[rows] < 2 || shape[rows + 1] < 2) {
    fail("the model's output \"{}\" is {}, which has no value for each pixel; `thimble run` gives its tensors",
         port.name, graph.tensor(port.tensor).shape.to_string());
  }
  output.size = {checked_cast<int>(shape[rows + 1]), checked_cast<int>(shape[rows])};
  output.channels = checked_cast<int>(shape[output.has_channels_last ? 3 : 1]);

  const graph::Node* last = uses.producer(output.tensor);
  while (last != nullptr && only_moves(graph, *last)) last = uses.producer(last->input(0));
  output.is_probability = last != nullptr && graph::is_one_of(last->op, "Sigmoid Softmax");
  const bool has_classes = class_axis >= 0 || (last != nullptr && graph::is_one_of(last->op, "Softmax LogSoftmax"));
  if (output.channels > 1) output.kind = output.channels == 3 && !has_classes ? DenseKind::picture : DenseKind::classes;
  return output;
}

// A model of one size was trained on stretched pictures more often than not. Any other can keep their proportions.
DenseModel inspect_dense_model(const graph::Graph& graph, const PictureOptions& options, std::string_view output_name) {
  DenseModel model{inspect_picture_model(graph, options, kUsualDenseSide)};
  model.output = find_dense_output(model.specialised, output_name);
  const vision::Fit fit = model.input.free_stride > 0 ? vision::Fit::top_left : vision::Fit::stretch;
  model.preprocessing = overridden({.fit = fit}, options);
  // A preset is for the samples. Its crop, which suits a classifier, would leave the picture's borders without values.
  if (options.fit.empty()) model.preprocessing.fit = fit;
  if (model.preprocessing.fit == vision::Fit::crop) fail("a crop would leave parts of the picture without values");
  if (!options.sets_normalisation() && model.input.type == DataType::float32) {
    model.warnings.emplace_back(
        "the model does not say what its input is, so RGB from 0 to 1 is assumed; name its preprocessing if it has "
        "another");
  }
  return model;
}

}  // namespace thimble::inspect
