// From a head's predictions to candidate boxes, each with a key to sort it by.
#pragma once

#include <float.h>
#include <string.h>

#include "cuda/frames/portable.h"
#include "thimble/experimental/cuda_frames.h"

namespace thimble {
namespace cuda {

using Box = thimble_cuda_box;

// Some of each prediction's values: its box, its objectness or its classes.
struct Field {
  const float* data = nullptr;
  std::ptrdiff_t cell_floats = 0;
  std::ptrdiff_t anchor_floats = 0;
  std::ptrdiff_t value_floats = 1;
};

// `decoded` is a graph's own output: centres, sizes and probabilities. The others are logits, as in inspect::BoxCoding.
enum class Coding { decoded, anchors, offsets, distances };

// The predictions of one feature map, which run by anchor, y and x. A decoded tensor is a single row of cells.
struct Level {
  struct Place {
    int anchor;
    int cell;
  };

  THIMBLE_ANYWHERE int predictions() const { return anchors * height * width; }
  THIMBLE_ANYWHERE Place place_of(int index) const { return {index / (height * width), index % (height * width)}; }

  THIMBLE_ANYWHERE static float value(const Field& field, Place at, int index) {
    return field.data[at.cell * field.cell_floats + at.anchor * field.anchor_floats + index * field.value_floats];
  }
  THIMBLE_ANYWHERE float probability(const Field& field, Place at, int index) const {
    return coding == Coding::decoded ? value(field, at, index) : sigmoid(value(field, at, index));
  }
  THIMBLE_ANYWHERE float objectness_of(Place at) const {
    return objectness.data != nullptr ? probability(objectness, at, 0) : 1;
  }

  // The mean bin under a softmax.
  THIMBLE_ANYWHERE float distance(Place at, int side) const {
    float largest = value(boxes, at, side * bins);
    if (bins == 1) return largest;
    for (int bin = 1; bin < bins; ++bin) largest = most(largest, value(boxes, at, side * bins + bin));
    float total = 0;
    float moment = 0;
    for (int bin = 0; bin < bins; ++bin) {
      const float share = expf(value(boxes, at, side * bins + bin) - largest);
      total += share;
      moment += share * static_cast<float>(bin);
    }
    return moment / total;
  }

  // The box's edges along x, if `axis` is 0, or along y.
  THIMBLE_ANYWHERE void edges(Place at, int axis, float& low, float& high) const {
    const auto cell = static_cast<float>(axis == 0 ? at.cell % width : at.cell / width);
    const float stride = axis == 0 ? stride_x : stride_y;
    float centre = distance(at, axis);
    float size = distance(at, axis + 2);
    if (coding == Coding::anchors) {
      centre = (2 * sigmoid(centre) + (cell - 0.5F)) * stride;
      size = 4 * sigmoid(size) * sigmoid(size) * anchor_sizes[2 * at.anchor + axis];
    } else if (coding == Coding::offsets) {
      centre = (centre + cell) * stride;
      size = expf(size) * stride;
    } else if (coding == Coding::distances) {
      const float before = centre;
      centre = (cell + 0.5F + (size - before) / 2) * stride;
      size = (before + size) * stride;
    }
    low = centre - size / 2;
    high = centre + size / 2;
  }

  // One of the values of a prediction's key points: an x, a y or a score.
  THIMBLE_ANYWHERE float point_value(Place at, int index) const {
    const float logit = value(points, at, index);
    const int axis = index % per_point;
    if (axis >= 2) return sigmoid(logit);
    const auto cell = static_cast<float>(axis == 0 ? at.cell % width : at.cell / width);
    return (point_gain * logit + point_offset + cell) * (axis == 0 ? stride_x : stride_y);
  }

  Coding coding = Coding::decoded;
  int first_prediction = 0;  // Among those of all levels.
  int anchors = 1;
  int height = 1;
  int width = 0;
  Field boxes;
  Field objectness;  // Without data if the head has none.
  Field classes;
  int bins = 1;
  float stride_x = 0;
  float stride_y = 0;
  const float* anchor_sizes = nullptr;
  bool score_is_objectness = false;
  Field points;  // Without data unless the head has key points. The rest is as in inspect::HeadExtras.
  int per_point = 0;
  float point_gain = 0;
  float point_offset = 0;
};

// An index for each prediction of a level. Marks it with its own number if its objectness passes, and otherwise -1.
struct FilterPredictions {
  THIMBLE_ANYWHERE void operator()(int index) const {
    const int prediction = level.first_prediction + index;
    marks[prediction] = level.objectness_of(level.place_of(index)) > confidence ? prediction : -1;
  }

  Level level;
  float confidence;
  std::int32_t* marks;
};

struct ScoreRule {
  int classes = 0;
  float confidence = 0;  // Not negative.
  bool every_class = false;
  const std::uint8_t* wanted_classes = nullptr;

  THIMBLE_ANYWHERE int slots_each() const { return every_class ? classes : 1; }
};

// An index for each prediction of all levels, of which the first `*passed_count` stand for those that passed.
// Each gets a box, and a key in each of its slots: the bits of the score, which order as it does, or 0 for none.
struct ScorePredictions {
  THIMBLE_ANYWHERE void operator()(int index) const {
    if (index >= *passed_count) {
      // One level is enough to empty the unused slots.
      for (int slot = 0; level.first_prediction == 0 && slot < rule.slots_each(); ++slot) set_key(index, slot, 0);
      return;
    }
    const int own = passed[index] - level.first_prediction;
    if (own < 0 || own >= level.predictions()) return;
    const Level::Place at = level.place_of(own);
    Box box{};
    level.edges(at, 0, box.x1, box.x2);
    level.edges(at, 1, box.y1, box.y2);
    const bool is_usable = is_finite(box.x1) && is_finite(box.y1) && is_finite(box.x2) && is_finite(box.y2);
    const float objectness = level.objectness_of(at);
    for (int c = 0; c < rule.classes; ++c) {
      const float score = level.score_is_objectness ? objectness : objectness * level.probability(level.classes, at, c);
      if (rule.every_class) set_key(index, c, is_usable ? key_of(score, c) : 0);
      if (c > 0 && !(score > box.score)) continue;
      box.score = score;
      box.class_index = c;
    }
    if (!rule.every_class) set_key(index, 0, is_usable ? key_of(box.score, box.class_index) : 0);
    boxes[index] = box;
  }

  THIMBLE_ANYWHERE static bool is_finite(float value) { return fabsf(value) <= FLT_MAX; }

  THIMBLE_ANYWHERE std::uint32_t key_of(float score, int class_index) const {
    const bool is_wanted = rule.wanted_classes == nullptr || rule.wanted_classes[class_index] != 0;
    std::uint32_t key = 0;
    if (is_wanted && score > rule.confidence && is_finite(score)) memcpy(&key, &score, sizeof key);
    return key;
  }

  THIMBLE_ANYWHERE void set_key(int index, int own_slot, std::uint32_t key) const {
    const int slot = index * rule.slots_each() + own_slot;
    keys[slot] = key;
    slots[slot] = slot;
  }

  Level level;
  ScoreRule rule;
  const std::int32_t* passed;
  const std::int32_t* passed_count;
  Box* boxes;
  std::uint32_t* keys;
  std::int32_t* slots;
};

}  // namespace cuda
}  // namespace thimble
