#include "tasks/detect.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "inspect/read_candidates.h"
#include "program/lower.h"
#include "vision/turned_box.h"

namespace thimble::tasks {
namespace {

// The budget is charged for a full list, and at an everyday threshold a crowd gives only a few thousand candidates.
constexpr float kEverydayConfidence = 0.1F;
constexpr std::size_t kEverydayCandidates = 6000;
// With key points or the coefficients of a mask, each is several times as large.
constexpr std::size_t kEverydayCandidatesWithShapes = 3000;
constexpr std::size_t kCandidatesPerDetection = 20;

// Boxes that overlap by no more than this are all kept.
constexpr float kNoSuppression = 1;
// And with this, all but those that are the same.
constexpr float kSameBox = 0.999F;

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

std::size_t most_candidates(float confidence, std::size_t max_detections, const inspect::Head& head) {
  const bool is_everyday =
      confidence >= kEverydayConfidence && max_detections <= kEverydayCandidates / kCandidatesPerDetection;
  if (!is_everyday) return vision::CandidateList::kUsualCapacity;
  return head.extras().count > 1 ? kEverydayCandidatesWithShapes : kEverydayCandidates;
}

engine::BoxRules checked_rules(const DetectOptions& options, const inspect::Head& head, std::vector<int> classes) {
  require_thresholds(options.confidence, options.nms.iou_threshold);
  return {.confidence = options.confidence,
          .every_class = options.multi_label,
          .classes = std::move(classes),
          .most_candidates = most_candidates(options.confidence, options.nms.max_detections, head),
          .nms = options.nms};
}

// A graph that chooses its own boxes is not suppressed again, unless they are to suppress each other across classes.
// Where it only ranks them, that means one class for each box, as in Ultralytics.
float overlap_limit(const inspect::Head& head, bool across_classes, float asked) {
  if (head.chosen() == inspect::Chosen::none) return asked;
  if (!across_classes || head.is_banded()) return kNoSuppression;
  return head.chosen() == inspect::Chosen::best ? kSameBox : asked;
}

engine::BoxRules rules_for(const inspect::Head& head, engine::BoxRules rules) {
  rules.nms.iou_threshold = overlap_limit(head, rules.nms.across_classes, rules.nms.iou_threshold);
  if (head.is_banded() && head.dense->selection == inspect::Selection::top_k) {
    rules.every_class = head.dense->ranks_pairs && !rules.nms.across_classes;
    rules.nms.max_detections = std::min<std::size_t>(rules.nms.max_detections, head.dense->top_k);
  }
  return rules;
}

program::Program lower_head(graph::Graph graph, const inspect::Head& head, const program::Normalisation& picture) {
  using Result = program::Boundary::Result;
  return program::lower(std::move(graph), head.dense ? &*head.dense : nullptr,
                        {.picture = picture, .result = head.is_banded() ? Result::boxes : Result::tensors});
}

bool ends_in_boxes(const program::Program& program) {
  const auto* head = program.stages.empty() ? nullptr : std::get_if<program::Head>(&program.stages.back().operation);
  return head != nullptr && !head->writes_tensor();
}

inspect::DetectorModel inspected(const model::Network& network, const DetectOptions& options) {
  inspect::PictureOptions picture = options.picture;
  picture.keeps_one_size |= options.tile_side != 0;
  inspect::DetectorModel model = inspect::inspect_detector(network.graph, picture, options.head, options.labels);
  if (options.tile_side == 0) return model;
  if (options.tile_side < vision::kLeastTileSide)
    fail("a tile must have at least {} pixels a side, not {}", vision::kLeastTileSide, options.tile_side);
  if (model.head.extras().kind == vision::ExtraFields::Kind::mask)
    fail("masks cannot be merged across tiles; give the model a larger input size instead");
  return model;
}

}  // namespace

void require_thresholds(float confidence, float iou) {
  if (!(confidence >= 0 && confidence <= 1)) fail("the confidence must be from 0 to 1, not {}", confidence);
  if (!(iou >= 0 && iou <= 1)) fail("the IoU threshold must be from 0 to 1, not {}", iou);
}

DetectTask::DetectTask(Context context, const model::NetworkPtr& network, const DetectOptions& options)
    : DetectTask(std::move(context), network, options, inspected(*network, options)) {}

DetectTask::DetectTask(Context context, const model::NetworkPtr& network, const DetectOptions& options,
                       inspect::DetectorModel model)
    : PictureTask(std::move(context), network, model),
      tile_side_(options.tile_side),
      choice_(std::move(model.choice)),
      name_warnings_(model.name_warnings),
      head_(std::move(model.head)),
      names_(std::move(model.names)),
      asked_(checked_rules(options, head_, class_numbers(options, names_, head_.classes))),
      candidates_(1),
      from_tiles_(1),
      shapes_(head_.extras(), candidates_),
      boxes_claim_(ledger(), "boxes", budget::Hold::standing) {
  expect_tiles(tile_side_);
  make_room_for(asked_.most_candidates);
  adopt_head(input_size(), std::move(model.specialised), head_);
}

// What is reserved becomes resident only in a run, which is after the ledger has made room for it.
void DetectTask::make_room_for(std::size_t most_candidates) {
  const auto extra_fields = static_cast<std::size_t>(head_.extras().count);
  candidates_ = vision::CandidateList(most_candidates, extra_fields);
  if (tile_side_ > 0) from_tiles_ = vision::CandidateList(most_candidates, extra_fields);
  detections_.reserve(std::min(asked_.nms.max_detections, most_candidates));
  boxes_claim_.resize((tile_side_ > 0 ? 2 : 1) * vision::CandidateList::bytes_for(most_candidates, extra_fields) +
                      detections_.capacity() * sizeof(Detection));
}

void DetectTask::compile(vision::Size target, graph::Graph specialised) {
  const inspect::Head head = inspect::find_head(specialised, choice_);
  if (head.extras() != head_.extras())
    fail("at {} x {}, the model's masks, key points or angles are not recognised", target.width, target.height);
  adopt_head(target, std::move(specialised), head);
}

void DetectTask::adopt_head(vision::Size target, graph::Graph specialised, const inspect::Head& head) {
  engine::BoxRules& rules = head.is_banded() ? banded_rules_ : layout_rules_;
  rules = rules_for(head, asked_);
  if (head.layout) {
    std::erase_if(layouts_,
                  [&](const inspect::OutputLayout& each) { return each.input_size == head.layout->input_size; });
    layouts_.push_back(*head.layout);
  }
  adopt(target, lower_head(std::move(specialised), head, normalisation()));
}

std::span<const vision::Candidate> DetectTask::look_at(const PictureSource& source, float confidence, float iou) {
  const bool is_banded = ends_in_boxes(session().executable().program());
  engine::BoxRules& rules = is_banded ? banded_rules_ : layout_rules_;
  rules.confidence = confidence;
  rules.nms.iou_threshold = overlap_limit(head_, rules.nms.across_classes, iou);
  candidates_.clear();
  const vision::Letterbox box = run(source, {.candidates = &candidates_, .rules = &rules});

  const Stopwatch suppressing;
  const engine::Executable& executable = session().executable();
  const auto output_with = [&](graph::TensorId id) {
    const std::vector<program::Operand>& outputs = executable.program().outputs;
    return executable.output(std::ranges::find(outputs, id, &program::Operand::tensor) - outputs.begin());
  };
  graph::TensorId planes =
      is_banded && !executable.program().outputs.empty() ? executable.program().outputs[0].tensor : graph::kNone;
  if (!is_banded) {
    const auto layout = std::ranges::find(layouts_, std::array{box.target.width, box.target.height},
                                          &inspect::OutputLayout::input_size);
    THIMBLE_CHECK(layout != layouts_.end());
    inspect::read_candidates(*layout, output_with, {rules.confidence, rules.every_class, rules.classes}, candidates_);
    planes = layout->prototypes;
  }
  const std::span<const vision::Candidate> kept = shapes_.kind() == vision::Shapes::Kind::angle
                                                      ? vision::suppress_turned(candidates_, rules.nms)
                                                      : vision::suppress(candidates_, rules.nms);
  vision::Prototypes prototypes;
  if (shapes_.kind() == vision::Shapes::Kind::mask) {
    const ops::TensorRef tensor = output_with(planes);
    prototypes = {static_cast<const float*>(tensor.data),
                  {static_cast<int>(tensor.shape[3]), static_cast<int>(tensor.shape[2])}};
  }
  shapes_.describe(kept, box, prototypes);
  suppression_ns_ += suppressing.elapsed_ns();
  return kept;
}

std::span<const Detection> DetectTask::find(const PictureSource& source, std::optional<float> confidence,
                                            std::optional<float> iou) {
  shapes_.describe({}, {}, {});
  const float least_score = confidence.value_or(asked_.confidence);
  const float most_overlap = iou.value_or(asked_.nms.iou_threshold);
  require_thresholds(least_score, most_overlap);
  const std::size_t wanted = most_candidates(least_score, asked_.nms.max_detections, head_);
  if (wanted != candidates_.capacity() && !ledger().is_closed()) make_room_for(wanted);
  prepare(source);

  suppression_ns_ = 0;
  const bool has_tiles = tile_side_ > 0 && std::max(source.size().width, source.size().height) > tile_side_;
  const std::span<const vision::Candidate> kept =
      has_tiles ? look_at_tiles(source, least_score, most_overlap) : look_at(source, least_score, most_overlap);
  detections_.clear();
  for (const vision::Candidate& each : kept) {
    const auto [x1, y1, x2, y2] = shapes_.box(detections_.size());
    detections_.push_back({each.class_index, each.score, x1, y1, x2, y2});
  }
  return detections_;
}

}  // namespace thimble::tasks
