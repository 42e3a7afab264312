#include "pipeline/classifier.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/ranks.h"

namespace thimble::pipeline {
namespace {

constexpr int kUsualInputSide = 224;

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

// A single logit stands against an implied 0, which makes this the sigmoid.
void apply_softmax(std::span<ClassScore> scores) {
  const bool is_single = scores.size() == 1;
  const float largest = std::max(std::ranges::max(scores, {}, &ClassScore::score).score, is_single ? 0 : -INFINITY);
  double sum = is_single ? std::exp(-largest) : 0;
  for (ClassScore& each : scores) {
    each.score = std::exp(each.score - largest);
    sum += each.score;
  }
  for (ClassScore& each : scores) each.score = static_cast<float>(each.score / sum);
}

}  // namespace

bool is_ultralytics_classifier(const graph::Graph& graph) {
  const std::string* task = graph.find_metadata("task");
  return task != nullptr && *task == "classify";
}

Classifier::Classifier(NetworkPtr network, const Settings& settings, const PictureOptions& options)
    : runner_(std::move(network), settings, options, kUsualInputSide,
              [this](const graph::Graph& graph, const inspect::DenseHead*) { return examine(graph); }) {}

PictureRunner::Purpose Classifier::examine(const graph::Graph& graph) {
  const graph::Tensor& output = graph.tensor(graph.outputs[0].tensor);
  classes_ = output.shape_is_bound ? 0 : count_classes(output.shape);
  if (classes_ == 0 || output.type != DataType::float32) {
    fail("the model's output is {} {}, not a score for each class; use `thimble detect` or `thimble run`",
         graph::type_name(output.type), output.shape.to_string());
  }
  gives_probabilities_ = ends_in_probabilities(graph);
  return {.preprocessing = is_ultralytics_classifier(graph) ? Preprocessing{vision::Fit::crop} : kImageNetPreprocessing,
          .buffer_bytes = classes_ * sizeof(ClassScore)};
}

std::span<const ClassScore> Classifier::classify(const media::Picture& picture, std::size_t count) {
  runner_.run(picture);
  const auto* values = static_cast<const float*>(runner_.session().executor().output(0).data);
  scores_.resize(classes_);
  for (int i = 0; i < classes_; ++i) scores_[i] = {i, values[i]};
  if (!gives_probabilities_) apply_softmax(scores_);
  if (std::ranges::any_of(scores_, [](const ClassScore& each) { return std::isnan(each.score); })) {
    fail("the model's scores are not numbers; check its weights and the preprocessing");
  }

  const std::span best = std::span(scores_).first(std::min(count, scores_.size()));
  std::ranges::partial_sort(scores_, scores_.begin() + std::ssize(best), [](const ClassScore& a, const ClassScore& b) {
    return a.score != b.score ? a.score > b.score : a.class_index < b.class_index;
  });
  return best;
}

}  // namespace thimble::pipeline
