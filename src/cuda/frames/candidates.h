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
  THIMBLE_ANYWHERE float value(int prediction, int index) const {
    return data[prediction * prediction_floats + index * value_floats];
  }

  const float* data = nullptr;
  std::ptrdiff_t prediction_floats = 0;
  std::ptrdiff_t value_floats = 1;
};

// A graph's own output: centres, sizes and probabilities.
struct Predictions {
  THIMBLE_ANYWHERE float objectness_of(int prediction) const {
    return objectness.data != nullptr ? objectness.value(prediction, 0) : 1;
  }

  // The box's edges along x, if `axis` is 0, or along y.
  THIMBLE_ANYWHERE void edges(int prediction, int axis, float& low, float& high) const {
    const float centre = boxes.value(prediction, axis);
    const float size = boxes.value(prediction, axis + 2);
    low = centre - size / 2;
    high = centre + size / 2;
  }

  Field boxes;
  Field objectness;  // Without data if the head has none.
  Field classes;
};

// An index for each prediction. Marks it with its own number if its objectness passes, and otherwise -1.
struct FilterPredictions {
  THIMBLE_ANYWHERE void operator()(int index) const {
    marks[index] = predictions.objectness_of(index) > confidence ? index : -1;
  }

  Predictions predictions;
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

// An index for each prediction, of which the first `*passed_count` stand for those that passed.
// Each gets a box, and a key in each of its slots: the bits of the score, which order as it does, or 0 for none.
struct ScorePredictions {
  THIMBLE_ANYWHERE void operator()(int index) const {
    if (index >= *passed_count) {
      for (int slot = 0; slot < rule.slots_each(); ++slot) set_key(index, slot, 0);
      return;
    }
    const int at = passed[index];
    Box box{};
    predictions.edges(at, 0, box.x1, box.x2);
    predictions.edges(at, 1, box.y1, box.y2);
    const bool is_usable = is_finite(box.x1) && is_finite(box.y1) && is_finite(box.x2) && is_finite(box.y2);
    const float objectness = predictions.objectness_of(at);
    for (int c = 0; c < rule.classes; ++c) {
      const float score = objectness * predictions.classes.value(at, c);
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

  Predictions predictions;
  ScoreRule rule;
  const std::int32_t* passed;
  const std::int32_t* passed_count;
  Box* boxes;
  std::uint32_t* keys;
  std::int32_t* slots;
};

}  // namespace cuda
}  // namespace thimble
