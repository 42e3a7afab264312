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
using Extra = vision::ExtraFields::Kind;

float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

std::array<float, 4> corners_of(const std::array<float, 4>& box) {
  return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
}

}  // namespace

HeadDecoder::HeadDecoder(const program::Head& head, const kernels::KernelSet& kernels)
    : head_(head), anchors_(std::max(static_cast<int>(head.level.anchors.size()), 1)), kernels_(kernels) {}

void HeadDecoder::activate(const Cells& cells) const {
  const auto count = static_cast<int>(cells.at.size());
  const auto apply_sigmoid = [&](float* values, int channels) {
    kernels_.unary({kernels::Function::sigmoid}, {count, channels}, {values, channels}, {values, channels});
  };
  if (head_.coding == BoxCoding::anchors) {
    const int fields = head_.anchor_fields();
    if (head_.extras.fields.count == 0) return apply_sigmoid(cells.logits[0], anchors_ * fields);
    return kernels_.unary({kernels::Function::sigmoid}, {count * anchors_, kFieldsBeforeClasses + head_.classes},
                          {cells.logits[0], fields}, {cells.logits[0], fields});
  }
  apply_sigmoid(cells.logits[1], head_.classes);
  if (head_.coding == BoxCoding::offsets) return apply_sigmoid(cells.logits[2], 1);
  if (head_.bins > 1) kernels_.softmax_mean({kBoxFields * count, head_.bins}, cells.logits[0], cells.logits[0]);
}

HeadDecoder::Prediction HeadDecoder::prediction_of(const Cells& cells, int cell, int anchor) const {
  const int extras = head_.extras.fields.count;
  if (head_.coding == BoxCoding::anchors) {
    float* fields = cells.logits[0] + (cell * anchors_ + anchor) * head_.anchor_fields();
    float* classes = fields + kFieldsBeforeClasses;
    return {fields, fields[kObjectnessField], classes, extras > 0 ? classes + head_.classes : nullptr};
  }
  return {cells.logits[0] + kBoxFields * cell, head_.coding == BoxCoding::offsets ? cells.logits[2][cell] : 1,
          cells.logits[1] + cell * head_.classes, extras > 0 ? cells.logits[2] + cell * extras : nullptr};
}

void HeadDecoder::decode_extras(float* extras, conv::Cursor at) const {
  const inspect::HeadExtras& coding = head_.extras;
  if (coding.fields.kind == Extra::angle && coding.angle_is_squashed)
    extras[0] = (sigmoid(extras[0]) - 0.25F) * std::numbers::pi_v<float>;
  if (coding.fields.kind != Extra::key_points) return;
  for (float* point = extras; point < extras + coding.fields.count; point += coding.fields.per_point) {
    point[0] = (coding.point_gain * point[0] + coding.point_offset + static_cast<float>(at.x)) * head_.level.stride_x;
    point[1] = (coding.point_gain * point[1] + coding.point_offset + static_cast<float>(at.y)) * head_.level.stride_y;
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
  return {(position + 0.5F + (second - first) / 2) * stride, (first + second) * stride};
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
      const Prediction prediction = prediction_of(cells, cell, anchor);
      if (!(prediction.objectness > threshold)) continue;
      const conv::Cursor at = cells.at[cell];
      if (prediction.extras != nullptr) decode_extras(prediction.extras, at);
      const bool is_turned = prediction.extras != nullptr && head_.extras.fields.kind == Extra::angle;
      const auto box = corners_of(is_turned ? turned_centre_and_size(prediction.box, prediction.extras[0], at)
                                            : centre_and_size(prediction.box, at, anchor));
      const auto send = [&](int index) {
        const float score = prediction.objectness * (head_.score_is_objectness ? 1 : prediction.classes[index]);
        if (score > threshold)
          boxes.add({box[0], box[1], box[2], box[3], score, index, index_of(at, anchor)}, prediction.extras);
      };
      if (boxes.rules().every_class) {
        for (int index = 0; index < head_.classes; ++index) send(index);
      } else {
        send(static_cast<int>(std::max_element(prediction.classes, prediction.classes + head_.classes) -
                              prediction.classes));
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
      const Prediction prediction = prediction_of(cells, cell, anchor);
      std::array<float, 4> box{prediction.box[0], prediction.box[1], prediction.box[2], prediction.box[3]};
      if (head_.form != HeadOutput::rows_raw_boxes) box = centre_and_size(prediction.box, cells.at[cell], anchor);
      if (head_.form == HeadOutput::columns_corners) box = corners_of(box);
      if (in_columns) {
        for (int field = 0; field < kBoxFields; ++field) first[field * predictions + cell] = box[field];
        continue;
      }
      float* row = first + cell * fields;
      for (int field = 0; field < kBoxFields; ++field) row[field] = box[field];
      row[kObjectnessField] = prediction.objectness;
      std::copy_n(prediction.classes, head_.classes, row + kFieldsBeforeClasses);
    }
    if (in_columns)
      kernels_.transpose({count, head_.classes}, {cells.logits[1], head_.classes},
                         {first + kBoxFields * predictions, predictions});
  }
}

}  // namespace thimble::cpu
