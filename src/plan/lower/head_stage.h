// One level of a detection head: its 1 x 1 convolutions and its decoding, a few cells at a time, so that the logits
// are never stored. When only boxes are wanted, it first computes the channels that bound a cell's score, and the
// rest only where that bound passes the threshold.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ops/banded/stage.h"
#include "plan/dense_head.h"

namespace thimble::plan {

struct HeadBranch {
  conv::View input;
  ops::WeightSpec weights;
  std::optional<kernels::Unary> quantize;
  std::vector<float> bias;  // With a panel of zeros after it.
};

struct HeadPlace {
  int output_row = -1;  // Of the decoded tensor; -1 to send boxes to Streams::boxes.
  int first_prediction = 0;
  int predictions = 0;  // Of all levels together.
};

// `branches` are the boxes, the classes and the objectness, as far as those are separate tensors.
std::unique_ptr<ops::Stage> make_head_stage(const DenseHead& head, const HeadLevel& level,
                                            std::vector<HeadBranch> branches, HeadPlace place,
                                            const kernels::KernelSet& kernels);

// What a head's stage computes, for a back end that runs the same program in its own way. It borrows from the stage.
struct HeadFormula {
  BoxCoding coding;
  int classes;
  int bins;
  bool score_is_objectness;
  const HeadLevel* level;
  HeadPlace place;
  std::span<const HeadBranch> branches;
};

// Nothing for any other kind of stage.
std::optional<HeadFormula> head_formula_of(const ops::Stage& stage);

}  // namespace thimble::plan
