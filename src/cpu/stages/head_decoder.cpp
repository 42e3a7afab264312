#include "cpu/stages/head_decoder.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace thimble::cpu {
namespace {

using inspect::BoxCoding;
using inspect::HeadOutput;
using inspect::kBoxFields;
using inspect::kFieldsBeforeClasses;
using inspect::kObjectnessField;
using inspect::ScoreCoding;
using Extra = vision::ExtraFields::Kind;

// What SSD calls the variances of its priors.
constexpr float kPriorCentreGain = 0.1F;
constexpr float kPriorSizeGain = 0.2F;

float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

std::array<float, 4> corners_of(const std::array<float, 4>& box) {
  return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
}

}  // namespace

HeadDecoder::HeadDecoder(const program::Head& head, const kernels::KernelSet& kernels)
    : head_(head),
      anchors_(head.level.per_cell),
      kernels_(kernels),
      boxes_(place_of(head.level.boxes)),
      objectness_(place_of(head.level.objectness)),
      classes_(place_of(head.level.classes)),
      extras_(place_of(head.level.extras)),
      has_packed_bins_(head.bins > 1 && boxes_.cell_step == anchors_ * kBoxFields * head.bins) {}

HeadDecoder::Place HeadDecoder::place_of(const inspect::LogitRange& range) const {
  if (!range) return {};
  const std::size_t branch = head_.branch_of(range);
  return {branch, range.first_channel, head_.channels_of(branch), range.anchor_step};
}

void HeadDecoder::apply_sigmoid(const Cells& cells, const Place& place, int fields) const {
  const auto count = static_cast<int>(cells.at.size());
  const bool fills_cells = fields * anchors_ == place.cell_step;
  for (int anchor = 0; anchor < (fills_cells ? 1 : anchors_); ++anchor) {
    float* values = place.at(cells, 0, anchor);
    kernels_.unary({kernels::Function::sigmoid}, {count, fills_cells ? place.cell_step : fields},
                   {values, place.cell_step}, {values, place.cell_step});
  }
}

void HeadDecoder::activate(const Cells& cells) const {
  const auto follows_boxes = [&](const Place& place, int field) {
    return place.cell_step > 0 && place.branch == boxes_.branch && place.first == boxes_.first + field;
  };
  const bool has_sigmoids = head_.scoring != ScoreCoding::softmax && head_.scoring != ScoreCoding::probabilities;
  if (head_.coding == BoxCoding::anchors && has_sigmoids && follows_boxes(objectness_, kObjectnessField) &&
      follows_boxes(classes_, kFieldsBeforeClasses)) {
    return apply_sigmoid(cells, boxes_, kFieldsBeforeClasses + head_.classes);
  }
  if (head_.coding == BoxCoding::anchors) apply_sigmoid(cells, boxes_, kBoxFields);
  if (head_.coding == BoxCoding::darknet) apply_sigmoid(cells, boxes_, 2);
  if (has_sigmoids) apply_sigmoid(cells, classes_, head_.classes);
  if (objectness_.cell_step > 0 && head_.scoring != ScoreCoding::probabilities) apply_sigmoid(cells, objectness_, 1);
  if (!has_packed_bins_) return;
  float* bins = cells.logits[boxes_.branch];
  kernels_.softmax_mean({kBoxFields * anchors_ * static_cast<int>(cells.at.size()), head_.bins}, bins, bins);
}

// Once for each prediction, as is box_of().
inline const float* HeadDecoder::scores_of(const Cells& cells, int cell, int anchor) const {
  float* values = classes_.at(cells, cell, anchor);
  if (head_.scoring != ScoreCoding::softmax) return values;
  const std::span with_background(values, static_cast<std::size_t>(head_.classes) + 1);
  const float largest = std::ranges::max(with_background);
  float sum = 0;
  for (float& value : with_background) {
    value = std::exp(value - largest);
    sum += value;
  }
  for (float& value : with_background) value /= sum;
  return values + 1;
}

inline float HeadDecoder::score(float objectness, float of_class) const {
  if (head_.scoring == ScoreCoding::objectness) return objectness;
  return head_.scoring == ScoreCoding::root ? std::sqrt(objectness * of_class) : objectness * of_class;
}

inline const float* HeadDecoder::box_of(const Cells& cells, int cell, int anchor) const {
  if (has_packed_bins_) return cells.logits[boxes_.branch] + kBoxFields * (cell * anchors_ + anchor);
  float* box = boxes_.at(cells, cell, anchor);
  if (head_.bins > 1) kernels_.softmax_mean({kBoxFields, head_.bins}, box, box);
  return box;
}

void HeadDecoder::decode_extras(float* extras, conv::Cursor at, int anchor) const {
  const inspect::HeadExtras& coding = head_.extras;
  if (coding.fields.kind == Extra::angle && coding.angle_is_squashed)
    extras[0] = (sigmoid(extras[0]) - 0.25F) * std::numbers::pi_v<float>;
  if (coding.fields.kind != Extra::key_points) return;
  const inspect::HeadLevel& level = head_.level;
  const bool scales = coding.points_scale_with_anchors;
  const float gain_x = coding.point_gain * (scales ? level.anchors[anchor][0] / level.stride_x : 1);
  const float gain_y = coding.point_gain * (scales ? level.anchors[anchor][1] / level.stride_y : 1);
  for (float* point = extras; point < extras + coding.fields.count; point += coding.fields.per_point) {
    point[0] = (gain_x * point[0] + coding.point_offset + static_cast<float>(at.x)) * level.stride_x;
    point[1] = (gain_y * point[1] + coding.point_offset + static_cast<float>(at.y)) * level.stride_y;
    if (coding.fields.per_point > 2) point[2] = sigmoid(point[2]);
  }
}

std::array<float, 4> HeadDecoder::turned_centre_and_size(const float* distances, float angle, conv::Cursor at) const {
  const float along = (distances[2] - distances[0]) / 2;
  const float across = (distances[3] - distances[1]) / 2;
  const float x = static_cast<float>(at.x) + 0.5F + along * std::cos(angle) - across * std::sin(angle);
  const float y = static_cast<float>(at.y) + 0.5F + along * std::sin(angle) + across * std::cos(angle);
  return {x * head_.level.stride_x, y * head_.level.stride_y, (distances[0] + distances[2]) * head_.level.stride_x,
          (distances[1] + distances[3]) * head_.level.stride_y};
}

// `first` and `second` are the box's two values along one axis.
inline HeadDecoder::Extent HeadDecoder::extent_of(float first, float second, int cell, int anchor, int axis) const {
  const auto position = static_cast<float>(cell);
  const float stride = axis == 0 ? head_.level.stride_x : head_.level.stride_y;
  if (head_.coding == BoxCoding::anchors)
    return {(2 * first + (position - 0.5F)) * stride, 4 * second * second * head_.level.anchors[anchor][axis]};
  if (head_.coding == BoxCoding::offsets) return {(first + position) * stride, std::exp(second) * stride};
  if (head_.coding == BoxCoding::distances)
    return {(position + head_.cell_offset + (second - first) / 2) * stride, (first + second) * stride};
  const float side = head_.level.anchors[anchor][axis];
  if (head_.coding == BoxCoding::darknet) return {(first + position) * stride, std::exp(second) * side};
  return {(position + 0.5F) * stride + kPriorCentreGain * first * side, std::exp(kPriorSizeGain * second) * side};
}

inline std::array<float, 4> HeadDecoder::centre_and_size(const float* box, conv::Cursor at, int anchor) const {
  const Extent x = extent_of(box[0], box[2], at.x, anchor, 0);
  const Extent y = extent_of(box[1], box[3], at.y, anchor, 1);
  return {x.centre, y.centre, x.size, y.size};
}

void HeadDecoder::send_boxes(const Cells& cells, BoxCollector& boxes) const {
  const float threshold = boxes.rules().confidence;
  activate(cells);
  for (int cell = 0; cell < static_cast<int>(cells.at.size()); ++cell) {
    for (int anchor = 0; anchor < anchors_; ++anchor) {
      const float objectness = objectness_.cell_step > 0 ? *objectness_.at(cells, cell, anchor) : 1;
      if (!(score(objectness, 1) > threshold)) continue;
      const float* scores = scores_of(cells, cell, anchor);
      const auto best = static_cast<int>(std::max_element(scores, scores + head_.classes) - scores);
      if (score(objectness, scores[best]) <= threshold) continue;

      const conv::Cursor at = cells.at[cell];
      float* extras = extras_.at(cells, cell, anchor);
      if (extras != nullptr) decode_extras(extras, at, anchor);
      const bool is_turned = extras != nullptr && head_.extras.fields.kind == Extra::angle;
      const float* coded = box_of(cells, cell, anchor);
      const auto box =
          corners_of(is_turned ? turned_centre_and_size(coded, extras[0], at) : centre_and_size(coded, at, anchor));
      const bool every_class = boxes.rules().every_class;
      for (int index = every_class ? 0 : best; index < (every_class ? head_.classes : best + 1); ++index) {
        const float own = score(objectness, scores[index]);
        if (own > threshold) boxes.add({{box[0], box[1], box[2], box[3]}, own, index, index_of(at, anchor)}, extras);
      }
    }
  }
}

void HeadDecoder::write_tensor(const Cells& cells, float* tensor) const {
  activate(cells);
  const auto count = static_cast<int>(cells.at.size());
  const std::ptrdiff_t predictions = head_.predictions;
  const bool in_columns = head_.form == HeadOutput::columns || head_.form == HeadOutput::columns_corners;
  const std::ptrdiff_t fields = head_.classes + (in_columns ? kBoxFields : kFieldsBeforeClasses);
  tensor += cells.at[0].image * predictions * fields;
  for (int anchor = 0; anchor < anchors_; ++anchor) {
    float* first = tensor + index_of(cells.at[0], anchor) * (in_columns ? 1 : fields);
    for (int cell = 0; cell < count; ++cell) {
      const float* coded = box_of(cells, cell, anchor);
      std::array<float, 4> box{coded[0], coded[1], coded[2], coded[3]};
      if (head_.form != HeadOutput::rows_raw_boxes) box = centre_and_size(coded, cells.at[cell], anchor);
      if (head_.form == HeadOutput::columns_corners) box = corners_of(box);
      if (in_columns) {
        for (int field = 0; field < kBoxFields; ++field) first[field * predictions + cell] = box[field];
        continue;
      }
      float* row = first + cell * fields;
      for (int field = 0; field < kBoxFields; ++field) row[field] = box[field];
      row[kObjectnessField] = *objectness_.at(cells, cell, anchor);
      std::copy_n(classes_.at(cells, cell, anchor), head_.classes, row + kFieldsBeforeClasses);
    }
    if (in_columns)
      kernels_.transpose({count, head_.classes}, {classes_.at(cells, 0, 0), classes_.cell_step},
                         {first + kBoxFields * predictions, predictions});
  }
}

}  // namespace thimble::cpu
