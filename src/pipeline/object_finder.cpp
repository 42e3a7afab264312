#include "pipeline/object_finder.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "media/labels.h"
#include "pipeline/accelerator.h"

namespace thimble::pipeline {
namespace {

constexpr int kUsualInputSide = 640;
constexpr int kCocoClasses = 80;
// The budget is charged for a full list, and at an everyday threshold a crowd gives only a few thousand candidates.
constexpr float kEverydayConfidence = 0.1F;
constexpr std::size_t kEverydayCandidates = 6000;

FinderOptions checked(FinderOptions options) {
  if (!(options.confidence >= 0 && options.confidence <= 1))
    fail("the confidence must be from 0 to 1, not {}", options.confidence);
  const float iou = options.nms.iou_threshold;
  if (!(iou >= 0 && iou <= 1)) fail("the IoU threshold must be from 0 to 1, not {}", iou);
  std::ranges::sort(options.classes);
  return options;
}

std::size_t candidate_capacity(const FinderOptions& options) {
  const bool is_everyday =
      options.confidence >= kEverydayConfidence && options.nms.max_detections <= kEverydayCandidates / 20;
  return is_everyday ? kEverydayCandidates : vision::CandidateList::kUsualCapacity;
}

}  // namespace

ObjectFinder::ObjectFinder(NetworkPtr network, const Settings& settings, FinderOptions options)
    : options_(checked(std::move(options))),
      nms_(options_.nms),
      candidates_(candidate_capacity(options_)),
      runner_(std::move(network), settings, options_.picture, kUsualInputSide,
              [this](const graph::Graph& graph, const inspect::DenseHead* head) { return examine(graph, head); }) {
  for (const int index : options_.classes) {
    if (index < 0) fail("there is no class {}", index);
    if (head_.classes > 0 && index >= head_.classes)
      fail("there is no class {}: the model has 0 to {}", index, head_.classes - 1);
  }
}

PictureRunner::Purpose ObjectFinder::examine(const graph::Graph& graph, const inspect::DenseHead* head) {
  bool every_class = options_.multi_label;
  // A graph with its own suppression has thresholds of its own, so it runs as written.
  if (head != nullptr && !options_.head && head->selection != inspect::Selection::suppression) {
    head_ = {inspect::kind_of(*head), head->classes, true, head->anchors_are_assumed};
    layout_.reset();
    if (head->selection == inspect::Selection::top_k) {
      every_class = true;
      nms_.iou_threshold = 1;
      nms_.max_detections = std::min<std::size_t>(options_.nms.max_detections, head->top_k);
    }
  } else {
    layout_ = inspect::find_output_layout(graph, options_.head);
    head_ = {layout_->kind, layout_->classes == 0 && head != nullptr ? head->classes : layout_->classes};
    if (!inspect::needs_suppression(head_.kind)) nms_.iou_threshold = 1;
  }

  const std::size_t capacity = candidate_capacity(options_);
  detections_.reserve(std::min(nms_.max_detections, capacity));
  PictureRunner::Purpose purpose{
      .result = layout_ ? program::Boundary::Result::tensors : program::Boundary::Result::boxes,
      .buffer_bytes = vision::CandidateList::bytes_for(capacity) + detections_.capacity() * sizeof(Detection),
      .rules = {confidence_, every_class, options_.classes, capacity, nms_}};
  if (inspect::takes_yolox_input(head_.kind))
    purpose.preprocessing = {.fit = vision::Fit::top_left, .bgr = true, .deviation = {1, 1, 1}};
  return purpose;
}

std::vector<std::string> ObjectFinder::labels() const {
  if (const std::string* names = runner_.session().network()->graph.find_metadata("names"))
    return media::parse_label_literal(*names);
  return head_.classes == kCocoClasses ? media::coco_labels() : std::vector<std::string>();
}

std::span<const Detection> ObjectFinder::find(const media::Picture& picture) {
  candidates_.clear();
  return select(runner_.run(picture, {.candidates = &candidates_}));
}

std::span<const Detection> ObjectFinder::find(const PixelView& pixels) {
  candidates_.clear();
  return select(runner_.run(pixels, {.candidates = &candidates_}));
}

std::span<const Detection> ObjectFinder::find(RowSource& rows, const video::Frame* frame) {
  candidates_.clear();
  return select(runner_.run(rows, {.candidates = &candidates_}, frame));
}

std::span<const Detection> ObjectFinder::select(const vision::Letterbox& box) {
  const auto start = std::chrono::steady_clock::now();
  if (layout_) {
    const ops::TensorRef output = runner_.session().executor().output(layout_->output);
    layout_->input_size = {box.target.width, box.target.height};
    inspect::read_candidates(*layout_, output.shape, static_cast<const float*>(output.data),
                             {confidence_, options_.multi_label, options_.classes}, candidates_);
  }
  detections_.clear();
  for (const vision::Candidate& kept : vision::suppress(candidates_, nms_)) {
    detections_.push_back({kept.class_index, kept.score, box.source_x(kept.x1), box.source_y(kept.y1),
                           box.source_x(kept.x2), box.source_y(kept.y2)});
  }
  suppression_ns_ = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  return detections_;
}

}  // namespace thimble::pipeline
