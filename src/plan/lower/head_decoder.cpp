#include "plan/lower/head_decoder.h"

#include <algorithm>
#include <cmath>

namespace thimble::plan {
namespace {

std::array<float, 4> corners_of(const std::array<float, 4>& box) {
  return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
}

}  // namespace

HeadDecoder::HeadDecoder(const DenseHead& head, const HeadLevel& level, const conv::View& cells, HeadPlace place,
                         const kernels::KernelSet& kernels)
    : coding_(head.coding),
      output_(head.output),
      classes_(head.classes),
      bins_(head.bins),
      score_is_objectness_(head.score_is_objectness),
      level_(level),
      anchors_(std::max(static_cast<int>(level.anchors.size()), 1)),
      height_(cells.height),
      width_(cells.width),
      place_(place),
      kernels_(kernels) {}

void HeadDecoder::activate(const Cells& cells) const {
  const auto count = static_cast<int>(cells.at.size());
  const auto apply_sigmoid = [&](float* values, int channels) {
    kernels_.unary({kernels::Function::sigmoid}, {count, channels}, {values, channels}, {values, channels});
  };
  if (coding_ == BoxCoding::anchors) return apply_sigmoid(cells.logits[0], anchors_ * (5 + classes_));
  apply_sigmoid(cells.logits[1], classes_);
  if (coding_ == BoxCoding::offsets) return apply_sigmoid(cells.logits[2], 1);
  if (bins_ > 1) kernels_.softmax_mean({4 * count, bins_}, cells.logits[0], cells.logits[0]);
}

HeadDecoder::Prediction HeadDecoder::prediction_of(const Cells& cells, int cell, int anchor) const {
  if (coding_ == BoxCoding::anchors) {
    const float* fields = cells.logits[0] + (cell * anchors_ + anchor) * (5 + classes_);
    return {fields, fields[4], fields + 5};
  }
  return {cells.logits[0] + 4 * cell, coding_ == BoxCoding::offsets ? cells.logits[2][cell] : 1,
          cells.logits[1] + cell * classes_};
}

// `first` and `second` are the box's two values along one axis.
inline HeadDecoder::Extent HeadDecoder::extent_of(float first, float second, int cell, int anchor, int axis) const {
  const auto position = static_cast<float>(cell);
  const float stride = axis == 0 ? level_.stride_x : level_.stride_y;
  if (coding_ == BoxCoding::anchors)
    return {(2 * first + (position - 0.5F)) * stride, 4 * second * second * level_.anchors[anchor][axis]};
  if (coding_ == BoxCoding::offsets) return {(first + position) * stride, std::exp(second) * stride};
  return {(position + 0.5F + (second - first) / 2) * stride, (first + second) * stride};
}

inline std::array<float, 4> HeadDecoder::centre_and_size(const float* box, conv::Cursor at, int anchor) const {
  const Extent x = extent_of(box[0], box[2], at.x, anchor, 0);
  const Extent y = extent_of(box[1], box[3], at.y, anchor, 1);
  return {x.centre, y.centre, x.size, y.size};
}

void HeadDecoder::send_boxes(const Cells& cells, ops::BoxSink& sink) const {
  activate(cells);
  for (int cell = 0; cell < static_cast<int>(cells.at.size()); ++cell) {
    for (int anchor = 0; anchor < anchors_; ++anchor) {
      const Prediction prediction = prediction_of(cells, cell, anchor);
      if (!(prediction.objectness > sink.threshold)) continue;
      const auto box = corners_of(centre_and_size(prediction.box, cells.at[cell], anchor));
      const auto send = [&](int index) {
        const float score = prediction.objectness * (score_is_objectness_ ? 1 : prediction.classes[index]);
        if (score > sink.threshold)
          sink.add({box[0], box[1], box[2], box[3], score, index, index_of(cells.at[cell], anchor)});
      };
      if (sink.every_class) {
        for (int index = 0; index < classes_; ++index) send(index);
      } else {
        send(
            static_cast<int>(std::max_element(prediction.classes, prediction.classes + classes_) - prediction.classes));
      }
    }
  }
}

void HeadDecoder::write_tensor(const Cells& cells, float* tensor) const {
  activate(cells);
  const auto count = static_cast<int>(cells.at.size());
  const std::ptrdiff_t predictions = place_.predictions;
  const bool in_columns = output_ == HeadOutput::columns || output_ == HeadOutput::columns_corners;
  const std::ptrdiff_t fields = classes_ + (in_columns ? 4 : 5);
  tensor += cells.at[0].image * predictions * fields;
  for (int anchor = 0; anchor < anchors_; ++anchor) {
    float* first = tensor + index_of(cells.at[0], anchor) * (in_columns ? 1 : fields);
    for (int cell = 0; cell < count; ++cell) {
      const Prediction prediction = prediction_of(cells, cell, anchor);
      std::array<float, 4> box{prediction.box[0], prediction.box[1], prediction.box[2], prediction.box[3]};
      if (output_ != HeadOutput::rows_raw_boxes) box = centre_and_size(prediction.box, cells.at[cell], anchor);
      if (output_ == HeadOutput::columns_corners) box = corners_of(box);
      if (in_columns) {
        for (int field = 0; field < 4; ++field) first[field * predictions + cell] = box[field];
        continue;
      }
      float* row = first + cell * fields;
      for (int field = 0; field < 4; ++field) row[field] = box[field];
      row[4] = prediction.objectness;
      std::copy_n(prediction.classes, classes_, row + 5);
    }
    if (in_columns)
      kernels_.transpose({count, classes_}, {cells.logits[1], classes_}, {first + 4 * predictions, predictions});
  }
}

}  // namespace thimble::plan
