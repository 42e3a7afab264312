// The outputs are taken apart into parts of maps (map_parts.h). A family is known by the fields that a prediction has
// in each part, with C classes and K key points:
//
//   anchors     parts                         family
//   3           5 + C, in one map             YOLOv5, v7 and v5-Lite; with 2 K between them, YOLOv5-face
//   2 or 3      4, 2, 10                      RetinaFace
//   1 or 2      4, 1, perhaps 10              SCRFD
//   1           4, 1, C                       YOLOX; with 10 more, YuNet
//   1           4, 64 or 68, C, perhaps 3 K   YOLOv6, v8, 11, 26 and YOLO-NAS
//   1           32, C                         NanoDet and PicoDet
//
// Every output must be accounted for, and every level must give the same answer.
#include "inspect/head/undecoded.h"

#include <algorithm>
#include <vector>

#include "inspect/head/graph_facts.h"
#include "inspect/head/map_parts.h"
#include "inspect/head/stock_anchors.h"
#include "inspect/metadata.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::kNone;
using graph::TensorId;
using Extra = vision::ExtraFields::Kind;

constexpr int kYoloAnchors = 3;
constexpr int kLandmarkFields = 10;
constexpr int kNanoDetBins = 8;
constexpr int kCocoPoseFields = 17 * 3;
constexpr vision::ExtraFields kLandmarks{Extra::key_points, kLandmarkFields, 2};

class LevelMatcher {
 public:
  LevelMatcher(ElementFinder& finder, std::vector<MapPart> parts, TensorId prototypes)
      : finder_(finder), graph_(finder.graph()), parts_(std::move(parts)), prototypes_(prototypes) {}

  // On success, `head` has the coding and the family, and `level` all but its strides and anchors.
  bool match(DenseHead& head, HeadLevel& level) {
    split_face_anchors();
    level.per_cell = parts_[0].per_cell;
    if (std::ranges::count(parts_, level.per_cell, &MapPart::per_cell) != std::ssize(parts_)) return false;
    const bool has_one_map =
        std::ranges::all_of(parts_, [&](const MapPart& part) { return part.range.map == parts_[0].range.map; });
    if (has_one_map && (parts_.size() == 1 || level.per_cell > 1)) return match_anchors(head, level);
    if (!take_boxes(head, level)) return false;
    const bool is_matched = match_faces(head, level) ||
                            (level.per_cell == 1 && (match_offsets(head, level) || match_distances(head, level)));
    return is_matched && parts_.empty();
  }

 private:
  int mask_fields() const { return prototypes_ == kNone ? 0 : static_cast<int>(graph_.tensor(prototypes_).shape[1]); }
  bool has(int count) const { return std::ranges::count(parts_, count, &MapPart::count) > 0; }
  bool holds_probabilities(const MapPart& part) const { return finder_.producer(part.range.map)->op == "Sqrt"; }
  bool is_activated(const MapPart& part) const {
    return part.activation != Activation::none || holds_probabilities(part);
  }

  MapPart take(std::vector<MapPart>::iterator found) {
    const MapPart part = *found;
    parts_.erase(found);
    return part;
  }
  MapPart take(int count) { return take(std::ranges::find(parts_, count, &MapPart::count)); }

  // Maps that are left as they are do not show that they hold two anchors.
  void split_face_anchors() {
    const bool is_face = parts_.size() == 3 ? has(8) && has(2 * kLandmarkFields) && (has(2) || has(4))
                                            : parts_.size() == 2 && has(8) && has(2);
    for (MapPart& part : parts_) {
      if (!is_face || part.per_cell != 1) return;
      part.per_cell = 2;
      part.count /= 2;
      part.range.anchor_step = part.count;
    }
  }

  bool match_anchors(DenseHead& head, HeadLevel& level) {
    const TensorId map = parts_[0].range.map;
    const auto channels = static_cast<int>(graph_.tensor(map).shape[1]);
    const int shown = level.per_cell;
    if (shown == 1) level.per_cell = kYoloAnchors;
    const int fields = channels / level.per_cell;
    int covered = 0;
    for (const MapPart& part : parts_) {
      if (part.range.first_channel != covered || part.activation == Activation::softmax || holds_probabilities(part))
        return false;
      covered += part.count;
    }
    if (covered * shown != channels || fields * level.per_cell != channels) return false;
    if (shown > 1 && parts_[0].range.anchor_step != fields) return false;

    int first_class = kFieldsBeforeClasses;
    int extras = mask_fields();
    if (extras > 0) head.extras = {.fields = {Extra::mask, extras}, .prototypes = prototypes_};
    if (parts_.size() == 3 && extras == 0) {
      extras = parts_[1].count;
      if (parts_[0].count != kFieldsBeforeClasses || is_activated(parts_[1]) || extras % 2 != 0) return false;
      head.extras = {.fields = {Extra::key_points, extras, 2}, .point_gain = 1, .points_scale_with_anchors = true};
      first_class += extras;
    } else if (parts_.size() > 1 && parts_.back().count != extras) {
      return false;
    }
    head.classes = fields - kFieldsBeforeClasses - extras;
    level.boxes = {map, 0, fields};
    level.objectness = {map, kObjectnessField, fields};
    level.classes = {map, first_class, fields};
    if (extras > 0)
      level.extras = {map, first_class > kFieldsBeforeClasses ? kFieldsBeforeClasses : fields - extras, fields};
    return head.classes > 0;
  }

  // Classes can be as many as a box has logits. Training starts their bias well below zero.
  bool take_boxes(DenseHead& head, HeadLevel& level) {
    auto best = parts_.end();
    double best_bias = 0;
    for (auto part = parts_.begin(); part != parts_.end(); ++part) {
      const int bins = part->count % kBoxFields == 0 ? part->count / kBoxFields : 0;
      const bool is_mask = part->count == mask_fields() && parts_.size() == 3 && bins == kNanoDetBins;
      if (is_activated(*part) || is_mask || (bins != 1 && bins != kNanoDetBins && bins != 16 && bins != 17)) continue;
      const double bias = mean_bias(finder_, part->range.map, part->range.first_channel, part->count);
      if (best != parts_.end() && !(bias > best_bias + 1)) continue;
      best = part;
      best_bias = bias;
    }
    if (best == parts_.end()) return false;
    head.bins = best->count / kBoxFields;
    level.boxes = take(best).range;
    return !parts_.empty();
  }

  bool match_faces(DenseHead& head, HeadLevel& level) {
    const bool has_landmarks = parts_.size() == 2 && has(kLandmarkFields);
    if (head.bins > 1 || (parts_.size() > 1 && !has_landmarks)) return false;
    const MapPart& scores = parts_[has_landmarks && parts_[0].count == kLandmarkFields ? 1 : 0];
    if (scores.count == 2 && level.per_cell > 1 && has_landmarks && scores.activation != Activation::sigmoid) {
      head.family = Family::retinaface;
      head.coding = BoxCoding::priors;
      head.scoring = ScoreCoding::softmax;
      head.extras = {.fields = kLandmarks, .point_gain = 0.1F, .point_offset = 0.5F, .points_scale_with_anchors = true};
    } else if (scores.count == 1 &&
               (level.per_cell == 2 ||
                (level.per_cell == 1 && has_landmarks && !is_activated(parts_[&scores == parts_.data() ? 1 : 0])))) {
      head.family = Family::scrfd;
      head.coding = BoxCoding::distances;
      head.cell_offset = 0;
      if (has_landmarks) head.extras = {.fields = kLandmarks, .point_gain = 1};
    } else {
      return false;
    }
    head.classes = 1;
    level.classes = take(scores.count).range;
    if (has_landmarks) level.extras = take(kLandmarkFields).range;
    return true;
  }

  bool is_extra(const MapPart& part) const {
    const std::optional<vision::ExtraFields> stated = stated_key_point_fields(graph_);
    return !is_activated(part) &&
           (part.count == mask_fields() || part.count == (stated ? stated->count : kCocoPoseFields));
  }

  bool match_offsets(DenseHead& head, HeadLevel& level) {
    const bool has_landmarks = parts_.size() == 3 && has(kLandmarkFields);
    if (head.bins > 1 || !has(1) || (parts_.size() != 2 && !has_landmarks)) return false;
    if (std::ranges::any_of(parts_, [&](const MapPart& part) { return is_extra(part); })) return false;
    head.family = has_landmarks ? Family::yunet : Family::yolox;
    head.coding = BoxCoding::offsets;
    if (has_landmarks) {
      head.scoring = ScoreCoding::root;
      head.extras = {.fields = kLandmarks, .point_gain = 1};
      level.extras = take(kLandmarkFields).range;
    }
    level.objectness = take(1).range;
    head.classes = parts_[0].count;
    level.classes = take(parts_.begin()).range;
    return true;
  }

  bool match_distances(DenseHead& head, HeadLevel& level) {
    head.coding = BoxCoding::distances;
    if (parts_.size() == 2) {
      const auto extras = parts_.begin() + (is_extra(parts_[1]) ? 1 : 0);
      if (!is_extra(*extras)) return false;
      head.extras = {.fields = {Extra::mask, extras->count}, .prototypes = prototypes_};
      if (extras->count != mask_fields()) {
        const vision::ExtraFields points =
            stated_key_point_fields(graph_).value_or(vision::ExtraFields{Extra::key_points, kCocoPoseFields, 3});
        head.extras = head.bins > 1 ? HeadExtras{points, 2, 0} : HeadExtras{points, 1, 0.5F};
      }
      level.extras = take(extras).range;
    }
    const MapPart scores = take(parts_.begin());
    if (holds_probabilities(scores)) head.scoring = ScoreCoding::probabilities;
    if (head.bins == kNanoDetBins) head.family = Family::nanodet;
    head.classes = scores.count;
    level.classes = scores.range;
    return scores.activation != Activation::softmax;
  }

  ElementFinder& finder_;
  const Graph& graph_;
  std::vector<MapPart> parts_;
  const TensorId prototypes_;
};

const graph::Node* maker_of(const ElementFinder& finder, TensorId id) {
  const graph::Node* node = finder.producer(id);
  while (node != nullptr && (is_rounding(*node) || node->op == "Identity")) node = finder.producer(node->input(0));
  return node;
}

bool is_made_by(const ElementFinder& finder, TensorId id, std::string_view op) {
  const graph::Node* node = maker_of(finder, id);
  return node != nullptr && node->op == op;
}

// Rockchip's exports add the sum of each cell's scores, as a gate for their own decoder.
bool is_score_sum(const ElementFinder& finder, TensorId output) {
  return is_made_by(finder, output, "Clip") && is_made_by(finder, maker_of(finder, output)->input(0), "ReduceSum");
}

// NanoDet-Plus gives its four levels in one output, and counts from a cell's corner. PicoDet keeps its four apart.
void tell_small_detectors_apart(const Graph& graph, DenseHead& head) {
  if (head.family != Family::nanodet || (head.levels.size() != 4 && head.scoring == ScoreCoding::sigmoids)) return;
  if (graph.outputs.size() == 1) {
    head.cell_offset = 0;
  } else {
    head.family = Family::picodet;
  }
}

}  // namespace

std::optional<DenseHead> match_undecoded(ElementFinder& finder) {
  const Graph& graph = finder.graph();
  std::vector<MapPart> parts;
  TensorId prototypes = kNone;
  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    const TensorId id = graph.outputs[output].tensor;
    if (is_score_sum(finder, id)) continue;
    if (prototypes == kNone && graph.outputs.size() > 1 && could_be_prototypes(graph, id) &&
        !is_made_by(finder, id, "Conv") && !is_made_by(finder, id, "Sigmoid") && !is_made_by(finder, id, "Concat")) {
      prototypes = id;
      continue;
    }
    const std::optional<std::vector<MapPart>> own = find_map_parts(finder, output);
    if (!own) return std::nullopt;
    parts.insert(parts.end(), own->begin(), own->end());
  }
  const auto is_predicted = [&](const MapPart& part) {
    return is_made_by(finder, part.range.map, "Conv") || is_made_by(finder, part.range.map, "Sqrt");
  };
  const std::vector<LevelParts> levels = by_level(graph, parts);
  if (levels.size() < 2 || !std::ranges::all_of(parts, is_predicted)) return std::nullopt;

  DenseHead head;
  for (const LevelParts& each : levels) {
    DenseHead own;
    HeadLevel level;
    level.stride_x = level.stride_y = static_cast<float>(stride_of(graph, each));
    if (level.stride_x == 0 || !LevelMatcher(finder, each.parts, prototypes).match(own, level)) return std::nullopt;
    if (head.levels.empty()) head = own;
    if (static_cast<const HeadCoding&>(own) != head || own.family != head.family) return std::nullopt;
    if (!head.levels.empty() && level.stride_x != 2 * head.levels.back().stride_x) return std::nullopt;
    head.levels.push_back(std::move(level));
  }
  // FCOS has YOLOX's parts, with five levels and distances.
  if (head.extras.prototypes != prototypes || (head.coding == BoxCoding::offsets && levels.size() > 4))
    return std::nullopt;
  tell_small_detectors_apart(graph, head);
  if ((head.coding == BoxCoding::anchors || head.coding == BoxCoding::priors) && !find_anchors(graph, head))
    return std::nullopt;
  return head;
}

}  // namespace thimble::inspect
