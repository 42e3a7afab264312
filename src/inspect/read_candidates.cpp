#include "inspect/read_candidates.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "inspect/head/grids.h"

namespace thimble::inspect {
namespace {

// A quantised score can round to a little outside its range.
constexpr float kScoreSlack = 0.05F;
// Fractions of a picture reach a little beyond 1 where an object is cut off.
constexpr float kMostFraction = 1.5F;
constexpr float kMostClass = 0x1p24F;

// Fields of one output, in a run.
class Columns {
 public:
  Columns(const Fields& fields, FunctionRef<ops::TensorRef(graph::TensorId)> output) : fields_(fields) {
    if (fields) tensor_ = output(fields.tensor);
  }

  explicit operator bool() const { return static_cast<bool>(fields_); }
  std::int64_t rows() const { return fields_.rows_in(tensor_.shape); }
  std::int64_t step() const { return fields_.inner; }
  const float* floats(std::int64_t row) const {
    return static_cast<const float*>(tensor_.data) + fields_.index(row, 0);
  }

  float number(std::int64_t row) const {
    const std::int64_t index = fields_.index(row, 0);
    if (tensor_.type == DataType::int64)
      return static_cast<float>(static_cast<const std::int64_t*>(tensor_.data)[index]);
    if (tensor_.type == DataType::int32)
      return static_cast<float>(static_cast<const std::int32_t*>(tensor_.data)[index]);
    return *floats(row);
  }

 private:
  const Fields& fields_;
  ops::TensorRef tensor_;
};

// A YOLOX box. Predictions run by level, and within one row by row.
void decode_offsets(std::array<float, 4>& box, std::int64_t cell, std::array<int, 2> input_size) {
  int stride = kFinestStride;
  for (; cell >= cells_at(input_size, stride); stride *= 2) cell -= cells_at(input_size, stride);
  const int columns = divide_up(input_size[0], stride);
  const std::int64_t row = cell / columns;
  const auto scale = static_cast<float>(stride);
  box = {(box[0] + static_cast<float>(cell % columns)) * scale, (box[1] + static_cast<float>(row)) * scale,
         std::exp(box[2]) * scale, std::exp(box[3]) * scale};
}

class Reader {
 public:
  Reader(const OutputLayout& layout, FunctionRef<ops::TensorRef(graph::TensorId)> output, const ScoreFilter& filter,
         vision::CandidateList& out)
      : layout_(layout),
        filter_(filter),
        out_(out),
        boxes_(layout.boxes, output),
        objectness_(layout.objectness, output),
        scores_(layout.scores, output),
        class_index_(layout.class_index, output),
        image_(layout.image, output),
        row_count_(layout.row_count, output),
        extras_(layout.extras, output) {}

  void read() {
    std::int64_t rows = boxes_.rows();
    for (const Columns* each : {&objectness_, &scores_, &class_index_, &image_, &extras_}) {
      if (*each && each->rows() != rows)
        refuse(format("{} boxes beside {} rows of their other fields", rows, each->rows()));
    }
    if (!image_) rows /= layout_.batch;
    if (row_count_ && row_count_.rows() > 0 && row_count_.number(0) < static_cast<float>(rows))
      rows = static_cast<std::int64_t>(std::max(row_count_.number(0), 0.0F));
    for (std::int32_t row = 0; row < checked_cast<std::int32_t>(rows); ++row) {
      if (!image_ || image_.number(row) == 0) read_row(row);
    }
    if (layout_.is_unproven) check_boxes();
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail("the model gives {}, which no detector does\n  {}", what,
         layout_.is_unproven ? "its outputs are probably not laid out as --head says, or as was assumed"
                             : "its weights may be damaged, or its input may need other preprocessing");
  }

  float probability(float value) const {
    if (layout_.score_form == ScoreForm::logits) return 1 / (1 + std::exp(-value));
    // Rows that name their class may be padded with -1.
    const bool is_outside = value > 1 + kScoreSlack || (value < -kScoreSlack && !class_index_);
    if (is_outside && std::isfinite(value)) refuse(format("a score of {:.4g}", value));
    return value;
  }

  void read_row(std::int32_t row) {
    const float objectness = objectness_ ? probability(*objectness_.floats(row)) : 1;
    if (!(objectness > filter_.threshold)) return;
    const float* values = scores_.floats(row);
    const std::int64_t step = scores_.step();
    const int count = layout_.scores.count;
    const int begin = layout_.background == Background::before ? 1 : 0;
    const int end = count - (layout_.background == Background::after ? 1 : 0);
    int best = begin;
    for (int field = begin + 1; field < end; ++field) {
      if (values[field * step] > values[best * step]) best = field;
    }
    float softmax_sum = 0;
    for (int field = 0; field < count && layout_.score_form == ScoreForm::softmax_logits; ++field)
      softmax_sum += std::exp(values[field * step] - values[best * step]);

    for (int field = filter_.multi_label ? begin : best; field < (filter_.multi_label ? end : best + 1); ++field) {
      float score = objectness;
      if (layout_.score_form == ScoreForm::softmax_logits) {
        score *= std::exp(values[field * step] - values[best * step]) / softmax_sum;
      } else if (layout_.score_form != ScoreForm::objectness) {
        score *= probability(values[field * step]);
      }
      if (!(score > filter_.threshold)) continue;
      const int class_index = class_index_ ? named_class(row) : field - begin;
      const bool is_wanted = filter_.classes.empty() || std::ranges::count(filter_.classes, class_index) > 0;
      if (class_index >= 0 && is_wanted) add(row, score, class_index);
    }
  }

  // Negative for padding.
  int named_class(std::int32_t row) const {
    constexpr float kRoundingSlack = 0.25F;
    const float value = class_index_.number(row);
    if (!(value >= 0)) return -1;
    const bool is_whole = std::abs(value - std::round(value)) <= kRoundingSlack;
    if (value >= kMostClass || (layout_.is_unproven && !is_whole)) refuse(format("a class of {:.4g}", value));
    return static_cast<int>(std::lround(value));
  }

  vision::Box box_of(std::int32_t row) {
    std::array<float, 4> box{};
    for (int field = 0; field < 4; ++field) {
      box[field] = boxes_.floats(row)[(layout_.y_first ? field ^ 1 : field) * boxes_.step()];
      largest_value_ = std::max(largest_value_, std::abs(box[field]));
      if (layout_.in_fractions) box[field] *= static_cast<float>(layout_.input_size[field % 2]);
    }
    if (layout_.form == BoxForm::offsets) decode_offsets(box, row, layout_.input_size);
    const auto [x, y, third, fourth] = box;
    if (layout_.form == BoxForm::corners) return {x, y, third, fourth};
    if (layout_.form == BoxForm::top_left) return {x, y, x + third, y + fourth};
    return {x - third / 2, y - fourth / 2, x + third / 2, y + fourth / 2};
  }

  void add(std::int32_t row, float score, int class_index) {
    const vision::Candidate candidate{box_of(row), score, class_index, row};
    ++added_;
    if (candidate.width() < 0 || candidate.height() < 0) ++inside_out_;
    if (!extras_) return out_.add(candidate);
    const vision::ExtraFields& fields = layout_.extra_fields;
    if (!layout_.in_fractions || fields.kind != vision::ExtraFields::Kind::key_points)
      return out_.add(candidate, extras_.floats(row), extras_.step());
    std::array<float, kMostFractionFields> points;
    THIMBLE_CHECK(fields.count <= kMostFractionFields);
    for (int field = 0; field < fields.count; ++field) {
      const int axis = field % fields.per_point;
      points[field] =
          extras_.floats(row)[field * extras_.step()] * static_cast<float>(axis < 2 ? layout_.input_size[axis] : 1);
    }
    out_.add(candidate, points.data());
  }

  void check_boxes() const {
    if (2 * inside_out_ > added_) refuse("boxes that end before they begin");
    if (added_ == 0 || layout_.form == BoxForm::offsets) return;
    if (!layout_.in_fractions && largest_value_ <= kMostFraction) refuse("boxes that all lie within one pixel");
    if (layout_.in_fractions && largest_value_ > 2 * kMostFraction) refuse("boxes several times the picture's size");
  }

  const OutputLayout& layout_;
  const ScoreFilter& filter_;
  vision::CandidateList& out_;
  const Columns boxes_, objectness_, scores_, class_index_, image_, row_count_, extras_;
  int added_ = 0;
  int inside_out_ = 0;
  float largest_value_ = 0;
};

}  // namespace

void read_candidates(const OutputLayout& layout, FunctionRef<ops::TensorRef(graph::TensorId)> output,
                     const ScoreFilter& filter, vision::CandidateList& out) {
  Reader(layout, output, filter, out).read();
}

}  // namespace thimble::inspect
