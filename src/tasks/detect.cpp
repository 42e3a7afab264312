#include "tasks/detect.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "program/lower.h"

namespace thimble::tasks {
namespace {

// The budget is charged for a full list, and at an everyday threshold a crowd gives only a few thousand candidates.
constexpr float kEverydayConfidence = 0.1F;
constexpr std::size_t kEverydayCandidates = 6000;
constexpr std::size_t kCandidatesPerDetection = 20;

// Boxes that overlap by no more than this are all kept.
constexpr float kNoSuppression = 1;

std::vector<int> class_numbers(const DetectOptions& options, const inspect::ClassNames& names, int classes) {
  std::vector<int> wanted = options.classes;
  for (const std::string& name : options.class_names) wanted.push_back(names.find(name));
  for (const int index : wanted) {
    if (index < 0) fail("there is no class {}", index);
    if (classes > 0 && index >= classes) fail("there is no class {}: the model has 0 to {}", index, classes - 1);
  }
  std::ranges::sort(wanted);
  return wanted;
}

engine::BoxRules checked_rules(const DetectOptions& options, std::vector<int> classes) {
  if (!(options.confidence >= 0 && options.confidence <= 1))
    fail("the confidence must be from 0 to 1, not {}", options.confidence);
  const float iou = options.nms.iou_threshold;
  if (!(iou >= 0 && iou <= 1)) fail("the IoU threshold must be from 0 to 1, not {}", iou);
  const bool is_everyday = options.confidence >= kEverydayConfidence &&
                           options.nms.max_detections <= kEverydayCandidates / kCandidatesPerDetection;
  return {.confidence = options.confidence,
          .every_class = options.multi_label,
          .classes = std::move(classes),
          .most_candidates = is_everyday ? kEverydayCandidates : vision::CandidateList::kUsualCapacity,
          .nms = options.nms};
}

// A graph that chooses its own boxes is not suppressed again.
engine::BoxRules rules_for(const inspect::Head& head, engine::BoxRules rules) {
  if (!inspect::needs_suppression(head.kind)) rules.nms.iou_threshold = kNoSuppression;
  if (head.is_banded() && head.dense->selection == inspect::Selection::top_k) {
    rules.every_class = true;
    rules.nms.iou_threshold = kNoSuppression;
    rules.nms.max_detections = std::min<std::size_t>(rules.nms.max_detections, head.dense->top_k);
  }
  return rules;
}

program::Program lower_head(graph::Graph graph, const inspect::Head& head, const program::Normalisation& picture) {
  using Result = program::Boundary::Result;
  return program::lower(std::move(graph), head.dense ? &*head.dense : nullptr,
                        {.picture = picture, .result = head.is_banded() ? Result::boxes : Result::tensors});
}

inspect::DetectorModel inspected(const model::Network& network, const DetectOptions& options) {
  return inspect::inspect_detector(network.graph, options.picture, options.head, options.labels);
}

}  // namespace

program::Program lower_detector(const model::Network& network, const DetectOptions& options) {
  inspect::DetectorModel model = inspected(network, options);
  return lower_head(std::move(model.specialised), model.head, normalisation_for(model));
}

DetectTask::DetectTask(Context context, const model::NetworkPtr& network, const DetectOptions& options)
    : DetectTask(std::move(context), network, options, inspected(*network, options)) {}

DetectTask::DetectTask(Context context, const model::NetworkPtr& network, const DetectOptions& options,
                       inspect::DetectorModel model)
    : PictureTask(std::move(context), network, model),
      forced_head_(options.head),
      head_(std::move(model.head)),
      names_(std::move(model.names)),
      asked_(checked_rules(options, class_numbers(options, names_, head_.classes))),
      candidates_(asked_.most_candidates),
      boxes_claim_(ledger(), "boxes", budget::Hold::standing) {
  detections_.reserve(std::min(asked_.nms.max_detections, asked_.most_candidates));
  boxes_claim_.resize(vision::CandidateList::bytes_for(asked_.most_candidates) +
                      detections_.capacity() * sizeof(Detection));
  adopt_head(input_size(), std::move(model.specialised), head_);
}

void DetectTask::compile(vision::Size target, graph::Graph specialised) {
  const inspect::Head head = inspect::find_head(specialised, forced_head_);
  adopt_head(target, std::move(specialised), head);
}

void DetectTask::adopt_head(vision::Size target, graph::Graph specialised, const inspect::Head& head) {
  engine::BoxRules& rules = head.is_banded() ? banded_rules_ : layout_rules_;
  rules = rules_for(head, asked_);
  if (head.layout) layout_ = *head.layout;
  adopt(target, lower_head(std::move(specialised), head, normalisation()), rules);
}

std::span<const Detection> DetectTask::find(const PictureSource& source, std::optional<float> confidence) {
  prepare(source);
  const bool is_banded = session().executable().program().outputs.empty();
  engine::BoxRules& rules = is_banded ? banded_rules_ : layout_rules_;
  rules.confidence = confidence.value_or(asked_.confidence);
  candidates_.clear();
  const vision::Letterbox box = run(source, {.candidates = &candidates_, .rules = &rules});

  const Stopwatch suppressing;
  if (!is_banded) {
    layout_.input_size = {box.target.width, box.target.height};
    inspect::read_candidates(layout_, session().executable().output(layout_.output).shape, output(layout_.output),
                             {rules.confidence, rules.every_class, rules.classes}, candidates_);
  }
  detections_.clear();
  for (const vision::Candidate& kept : vision::suppress(candidates_, rules.nms)) {
    detections_.push_back({kept.class_index, kept.score, box.source_x(kept.x1), box.source_y(kept.y1),
                           box.source_x(kept.x2), box.source_y(kept.y2)});
  }
  suppression_ns_ = suppressing.elapsed_ns();
  return detections_;
}

}  // namespace thimble::tasks
