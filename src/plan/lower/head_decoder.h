// Turns the logits of some cells of one head level into boxes, by the formulas in plan/dense_head.h.
#pragma once

#include <array>
#include <span>

#include "plan/lower/head_stage.h"

namespace thimble::plan {

inline constexpr int kMostHeadCells = 48;  // A multiple of every instruction set's tile.

// Decoding overwrites the logits.
struct Cells {
  std::span<const conv::Cursor> at;
  std::array<float*, 3> logits{};  // [cell][channel], for each branch.
};

class HeadDecoder {
 public:
  // `cells` has the level's height and width.
  HeadDecoder(const DenseHead& head, const HeadLevel& level, const conv::View& cells, HeadPlace place,
              const kernels::KernelSet& kernels);

  void send_boxes(const Cells& cells, ops::BoxSink& sink) const;
  // The cells are consecutive ones of one image.
  void write_tensor(const Cells& cells, float* tensor) const;

  HeadFormula formula(std::span<const HeadBranch> branches) const {
    return {coding_, classes_, bins_, score_is_objectness_, &level_, place_, branches};
  }

 private:
  // One anchor of one cell, after activate().
  struct Prediction {
    const float* box;
    float objectness;
    const float* classes;
  };

  struct Extent {
    float centre;
    float size;
  };

  void activate(const Cells& cells) const;
  Prediction prediction_of(const Cells& cells, int cell, int anchor) const;
  Extent extent_of(float first, float second, int cell, int anchor, int axis) const;
  std::array<float, 4> centre_and_size(const float* box, conv::Cursor at, int anchor) const;
  int index_of(conv::Cursor at, int anchor) const {
    return place_.first_prediction + (anchor * height_ + at.y) * width_ + at.x;
  }

  const BoxCoding coding_;
  const HeadOutput output_;
  const int classes_;
  const int bins_;
  const bool score_is_objectness_;
  const HeadLevel level_;
  const int anchors_;
  const int height_;
  const int width_;
  const HeadPlace place_;
  const kernels::KernelSet& kernels_;
};

}  // namespace thimble::plan
