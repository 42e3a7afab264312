// Turns the predictions of an output tensor into candidates.
#include <algorithm>
#include <cmath>

#include "inspect/output_layout.h"
#include "inspect/output_layout_grids.h"

namespace thimble::inspect {
namespace {

struct Prediction {
  const float* first;
  std::int64_t step;
  std::int32_t index;

  float operator[](int field) const { return first[field * step]; }
};

void add(const OutputLayout& layout, const Prediction& prediction, const vision::Box& box, float score, int class_index,
         vision::CandidateList& out) {
  const float* extras =
      layout.extras.count > 0 ? prediction.first + (layout.fields - layout.extras.count) * prediction.step : nullptr;
  out.add({box, score, class_index, prediction.index}, extras, prediction.step);
}

vision::Box around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

bool is_wanted(const ScoreFilter& filter, int class_index) {
  return filter.classes.empty() || std::ranges::find(filter.classes, class_index) != filter.classes.end();
}

// Centre and size of a YOLOX box. Predictions run by level, and within one row by row.
std::array<float, 4> decode_offsets(const OutputLayout& layout, const Prediction& prediction) {
  std::int64_t cell = prediction.index;
  int stride = kFinestStride;
  for (; cell >= cells_at(layout.input_size, stride); stride *= 2) cell -= cells_at(layout.input_size, stride);
  const int columns = divide_up(layout.input_size[0], stride);
  const std::int64_t row = cell / columns;
  const auto scale = static_cast<float>(stride);
  return {(prediction[0] + static_cast<float>(cell % columns)) * scale,
          (prediction[1] + static_cast<float>(row)) * scale, std::exp(prediction[2]) * scale,
          std::exp(prediction[3]) * scale};
}

void read_dense(const OutputLayout& layout, const Prediction& prediction, const ScoreFilter& filter,
                vision::CandidateList& out) {
  const bool has_objectness = layout.kind != HeadKind::yolov8;
  const float objectness = has_objectness ? prediction[4] : 1;
  if (!(objectness > filter.threshold)) return;
  const auto score_of = [&](int class_index) {
    return layout.score_is_objectness ? objectness : objectness * prediction[(has_objectness ? 5 : 4) + class_index];
  };
  const auto offer = [&](int class_index) {
    const float score = score_of(class_index);
    if (!(score > filter.threshold) || !is_wanted(filter, class_index)) return;
    const auto [x, y, width, height] = layout.kind == HeadKind::yolox
                                           ? decode_offsets(layout, prediction)
                                           : std::array{prediction[0], prediction[1], prediction[2], prediction[3]};
    add(layout, prediction, around(x, y, width, height), score, class_index, out);
  };

  int best = 0;
  for (int class_index = 0; class_index < layout.classes; ++class_index) {
    if (filter.multi_label) offer(class_index);
    if (score_of(class_index) > score_of(best)) best = class_index;
  }
  if (!filter.multi_label) offer(best);
}

// Rows of zeros, which pad the result of an embedded NMS, never pass the threshold.
void read_chosen(const OutputLayout& layout, const Prediction& row, const ScoreFilter& filter,
                 vision::CandidateList& out) {
  const bool names_image = layout.kind == HeadKind::yolov7_nms;
  if (names_image && row[0] != 0) return;
  const int first = names_image ? 1 : 0;
  const float score = row[names_image ? 6 : 4];
  if (!(score > filter.threshold && row[5] >= 0 && row[5] < 0x1p24F)) return;
  const auto class_index = static_cast<int>(std::lround(row[5]));
  if (!is_wanted(filter, class_index)) return;
  vision::Box box{row[first], row[first + 1], row[first + 2], row[first + 3]};
  if (layout.extras.kind == vision::ExtraFields::Kind::angle) box = around(box.x1, box.y1, box.x2, box.y2);
  add(layout, row, box, score, class_index, out);
}

}  // namespace

void read_candidates(const OutputLayout& layout, const graph::Shape& shape, const float* values,
                     const ScoreFilter& filter, vision::CandidateList& out) {
  if (shape.element_count() == 0) return;
  const int last = shape.rank() - 1;
  if (shape[layout.fields_are_innermost ? last : last - 1] != layout.fields) {
    fail("the model's output is {}, where {} fields were expected", shape.to_string(), layout.fields);
  }
  const auto count = checked_cast<std::int32_t>(shape[layout.fields_are_innermost ? last - 1 : last]);
  for (std::int32_t index = 0; index < count; ++index) {
    const Prediction prediction = layout.fields_are_innermost
                                      ? Prediction{values + std::int64_t{index} * layout.fields, 1, index}
                                      : Prediction{values + index, count, index};
    if (needs_suppression(layout.kind)) {
      read_dense(layout, prediction, filter, out);
    } else {
      read_chosen(layout, prediction, filter, out);
    }
  }
}

}  // namespace thimble::inspect
