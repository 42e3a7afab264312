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

// Leaves the mean of side i in logits[i].
void HeadDecoder::take_bin_means(float* logits, int sides) const {
  const kernels::Block block{sides, bins_};
  float peaks[4 * kMostHeadCells];
  kernels_.largest(block, {logits, bins_}, peaks);
  kernels_.binary(kernels::Binary::subtract, block, {logits, bins_}, {peaks, 1, true}, {logits, bins_});
  kernels_.unary({kernels::Function::exp}, block, {logits, bins_}, {logits, bins_});
  for (int side = 0; side < sides; ++side) {
    // Adding up the sums of all tails counts each bin as often as its index.
    float tail = 0;
    float moment = 0;
    for (int bin = bins_ - 1; bin >= 0; --bin) {
      moment += tail;
      tail += logits[side * bins_ + bin];
    }
    logits[side] = moment / tail;
  }
}

void HeadDecoder::activate(const Cells& cells) const {
  const auto count = static_cast<int>(cells.at.size());
  const auto apply_sigmoid = [&](float* values, int channels) {
    kernels_.unary({kernels::Function::sigmoid}, {count, channels}, {values, channels}, {values, channels});
  };
  if (coding_ == BoxCoding::anchors) return apply_sigmoid(cells.logits[0], anchors_ * (5 + classes_));
  apply_sigmoid(cells.logits[1], classes_);
  if (coding_ == BoxCoding::offsets) return apply_sigmoid(cells.logits[2], 1);
  if (bins_ > 1) take_bin_means(cells.logits[0], 4 * count);
}

HeadDecoder::Prediction HeadDecoder::prediction_of(const Cells& cells, int cell, int anchor) const {
  if (coding_ == BoxCoding::anchors) {
    const float* fields = cells.logits[0] + (cell * anchors_ + anchor) * (5 + classes_);
    return {fields, fields[4], fields + 5};
  }
  return {cells.logits[0] + 4 * cell, coding_ == BoxCoding::offsets ? cells.logits[2][cell] : 1,
          cells.logits[1] + cell * classes_};
}

std::array<float, 4> HeadDecoder::centre_and_size(const float* box, conv::Cursor at, int anchor) const {
  const float cell[2] = {static_cast<float>(at.x), static_cast<float>(at.y)};
  const float stride[2] = {level_.stride_x, level_.stride_y};
  std::array<float, 4> result{};
  for (int axis = 0; axis < 2; ++axis) {
    const float first = box[axis];
    const float second = box[2 + axis];
    if (coding_ == BoxCoding::anchors) {
      result[axis] = (2 * first + (cell[axis] - 0.5F)) * stride[axis];
      result[2 + axis] = 4 * second * second * level_.anchors[anchor][axis];
    } else if (coding_ == BoxCoding::offsets) {
      result[axis] = (first + cell[axis]) * stride[axis];
      result[2 + axis] = std::exp(second) * stride[axis];
    } else {
      result[axis] = (cell[axis] + 0.5F + (second - first) / 2) * stride[axis];
      result[2 + axis] = (first + second) * stride[axis];
    }
  }
  return result;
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
      float* row = std::copy(box.begin(), box.end(), first + cell * fields);
      *row = prediction.objectness;
      std::copy_n(prediction.classes, classes_, row + 1);
    }
    if (in_columns)
      kernels_.transpose({count, classes_}, {cells.logits[1], classes_}, {first + 4 * predictions, predictions});
  }
}

}  // namespace thimble::plan
