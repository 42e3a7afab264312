#include "tasks/classify.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace thimble::tasks {
namespace {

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

ClassifyTask::ClassifyTask(Context context, const model::NetworkPtr& network, ClassifyOptions options)
    : ClassifyTask(std::move(context), network, options.top_k,
                   inspect::inspect_classifier(network->graph, options.picture, std::move(options.labels))) {}

ClassifyTask::ClassifyTask(Context context, const model::NetworkPtr& network, std::size_t top_k,
                           inspect::ClassifierModel model)
    : PictureTask(std::move(context), network, model),
      names_(std::move(model.names)),
      gives_probabilities_(model.gives_probabilities),
      top_k_(top_k),
      scores_claim_(ledger(), "scores", budget::Hold::standing, names_.count() * sizeof(ClassScore)) {
  PictureTask::compile(input_size(), std::move(model.specialised));
}

std::span<const ClassScore> ClassifyTask::classify(const PictureSource& source) {
  prepare(source);
  run(source);
  // Where the input adapts to the picture, the output of a network without a global pool would too.
  const graph::Shape shape = session().executable().output(0).shape;
  if (shape.element_count() < names_.count())
    fail("at this picture's size the model's output is {}, not {} scores", shape.to_string(), names_.count());
  const float* values = output(0);
  scores_.resize(names_.count());
  for (int i = 0; i < names_.count(); ++i) scores_[i] = {i, values[i]};
  if (!gives_probabilities_) apply_softmax(scores_);
  if (std::ranges::any_of(scores_, [](const ClassScore& each) { return std::isnan(each.score); })) {
    fail("the model's scores are not numbers; check its weights and the preprocessing");
  }

  const std::span best = std::span(scores_).first(std::min(top_k_, scores_.size()));
  std::ranges::partial_sort(scores_, scores_.begin() + std::ssize(best), [](const ClassScore& a, const ClassScore& b) {
    return a.score != b.score ? a.score > b.score : a.class_index < b.class_index;
  });
  return best;
}

}  // namespace thimble::tasks
