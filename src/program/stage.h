// The stages of a program, as plain values. Each says what is computed, from which rows into which, and nothing of how:
// no kernels, threads, bands or addresses. An engine tells them apart with std::visit.
//
// Tensors are stored in one of two forms. An image has its channels innermost and an entry of the row table for each
// of its rows, and is named by a conv::View. A whole tensor has the graph's own layout and is a single "row".
//
// An operation that writes an image has an `output`, which is all of a stored image, and an `epilogue`.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conv/problem.h"
#include "graph/graph.h"
#include "inspect/dense_head.h"
#include "ops/value_range.h"
#include "program/boundary.h"
#include "program/epilogue.h"
#include "program/weights.h"

namespace thimble::program {

// ---- Windows

// Also a matrix product with constant weights, which is the convolution of a single row.
struct Conv : conv::Problem {
  WeightSpec weights;       // Lossless. An engine may use another layout of the same constant.
  std::vector<float> bias;  // For each output, and then kernels::kPanel zeros, so that any panel can be read whole.
  Epilogue epilogue;
  // If the input is bytes: what each output's integer sum is multiplied by, before the bias. Padded like the bias.
  std::vector<float> scales;
  // False if a last bit could tip a later rounding. Then no engine may choose among algorithms that round differently.
  bool may_vary = true;
};

// The same taps for each of an image's few channels, as in a blur. The input is packed, and the stride along x is 1.
struct RowFilter : conv::Problem {
  std::vector<float> taps;
  Epilogue epilogue;
};

// The filters give only the window's size, which for a global pool is the image's. The input repeats no columns.
struct Pool : conv::Problem {
  bool is_max = true;
  bool counts_padding = false;  // Whether an average divides by the padded pixels too.
  int pad_bottom = 0;
  int pad_right = 0;
  Epilogue epilogue;
};

// ---- Moving pixels

// Stores a view, for a reader that cannot take it as it is or an epilogue that has no other stage to join.
struct Copy {
  conv::View input;
  conv::View output;
  Epilogue epilogue;
};

enum class Border { constant, edge, reflect };

// No pad is negative, and a reflected one is smaller than the image.
struct Pad {
  conv::View input;
  conv::View output;
  int top = 0;
  int left = 0;
  Border border = Border::constant;
  float value = 0;
  Epilogue epilogue;

  // Where a row or column comes from, given its position relative to an input of `extent`. -1 for the constant.
  int source_of(int position, int extent) const {
    const int nearest = std::clamp(position, 0, extent - 1);
    if (nearest == position || border == Border::edge) return nearest;
    return border == Border::reflect ? 2 * nearest - position : -1;
  }
};

// Samples an input that repeats no columns, at a position for each output row and column. Neither list goes back.
struct Resample {
  conv::View input;
  conv::View output;
  std::vector<kernels::Between> rows;
  std::vector<kernels::Between> columns;
  bool blends = false;  // Otherwise only each position's first pixel is read.
  Epilogue epilogue;
};

// Each input pixel, of an input that repeats no columns, holds a `block` x `block` square of output pixels, row by row.
struct DepthToSpace {
  conv::View input;
  conv::View output;
  int block = 2;
  std::vector<kernels::Between> rows;  // For each output row, the input's.
  Epilogue epilogue;
};

// Output channel c is input channel sources[c], as in ShuffleNet's shuffle.
struct PickChannels {
  conv::View input;
  conv::View output;
  std::vector<int> sources;
  Epilogue epilogue;
};

// ---- DynamicFakeQuantize, in two stages with a row of two floats between them. The input repeats no columns.

struct FindRange {
  conv::View input;
  int range_row = 0;
};

struct QuantizeToRange {
  conv::View input;
  conv::View output;
  int range_row = 0;
  Epilogue epilogue;
};

// ---- Normalising

// Over each pixel's channels.
struct Softmax {
  conv::View input;
  conv::View output;
  Epilogue epilogue;
};

// InstanceNormalization of one image, in two stages with a row between them that ends up with a factor and a term for
// each channel. The input repeats no columns.
struct FindMoments {
  conv::View input;
  int moments_row = 0;
  std::vector<float> scales;
  std::vector<float> offsets;
  float epsilon = 0;

  // The row holds a sum and a sum of squares for each channel too.
  static std::size_t row_bytes(int channels) { return 2 * (sizeof(double) + sizeof(float)) * channels; }
};

struct NormaliseByMoments {
  conv::View input;
  conv::View output;
  int moments_row = 0;
  Epilogue epilogue;
};

// ---- Where images meet the rest

// From the run's picture, as three channels or as grey. Further images of a batch are zeros.
struct FromPicture {
  Normalisation normalisation;
  conv::View output;
  Epilogue epilogue;
};

// From a whole float32 tensor, which is NHWC if `channels_last` and NCHW otherwise.
struct FromWhole {
  int input_row = 0;
  bool channels_last = false;
  conv::View output;
  Epilogue epilogue;
};

// To such a tensor, of float32 or uint8, from an input that repeats no columns.
struct ToWhole {
  conv::View input;
  int output_row = 0;
  bool channels_last = false;
  DataType type = DataType::float32;
};

// Hands the first image of a batch to the run's sink of rows.
struct ToSink {
  conv::View input;
};

// ---- Detection heads

// One map of a head's logits: the 1 x 1 convolution that makes it, or if the head does not project, the map itself.
struct HeadBranch {
  graph::TensorId map = graph::kNone;
  conv::View input;
  WeightSpec weights;
  std::vector<float> bias;                 // As Conv has it.
  std::optional<kernels::Unary> quantize;  // Of the logits.
  std::vector<float> scales;               // As Conv has them.
};

// One level of a head: its last convolutions and its decoding, by the formulas of inspect/dense_head.h.
struct Head : inspect::HeadCoding {
  std::vector<HeadBranch> branches;  // For HeadLevel::maps().
  // False if a map comes from anything but a 1 x 1 convolution. Other stages then make them all.
  bool projects = true;
  inspect::HeadLevel level;

  int first_prediction = 0;  // Of this level,
  int predictions = 0;       // and the number that all levels make together.

  // The whole tensor that the levels fill between them, and its form. Without one, boxes go to the run's candidates.
  int output_row = -1;
  inspect::HeadOutput form = inspect::HeadOutput::none;

  bool writes_tensor() const { return output_row >= 0; }
  std::size_t branch_of(const inspect::LogitRange& range) const {
    std::size_t index = 0;
    while (branches[index].map != range.map) ++index;
    return index;
  }
  int channels_of(std::size_t branch) const {
    return projects ? branches[branch].weights.filters.outputs : branches[branch].input.channels;
  }
  // It has the level's height and width.
  const conv::View& cells() const { return branches[0].input; }
};

// ---- Whole tensors

// Where a whole tensor is. Its type and shape are those of Program::graph.
struct Operand {
  graph::TensorId tensor = graph::kNone;  // kNone for an optional operand that was left out.
  int row = -1;                           // In the row table. -1 for a constant, which is read as weights.
  int shape_slot = -1;                    // If the tensor's shape is only a bound: where a run keeps the real one.

  bool is_constant() const { return tensor != graph::kNone && row < 0; }
};

// A whole tensor of one bool, and the value that it must have.
struct Condition {
  int row = 0;
  bool value = true;
};

// Any node that has no other form. It runs in one step.
struct Node {
  graph::Node node;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<ops::SizeLimit> size_limits;
  // Unless all hold, the node is in a branch that is not taken. It then gives zeros, and cannot fail.
  std::vector<Condition> conditions;
};

// Copies a constant to a row, for a stage that reads only rows or an output that is constant.
struct Constant {
  graph::TensorId tensor = graph::kNone;
  int output_row = 0;
};

using Operation = std::variant<Conv, RowFilter, Pool, Copy, Pad, Resample, DepthToSpace, PickChannels, FindRange,
                               QuantizeToRange, Softmax, FindMoments, NormaliseByMoments, FromPicture, FromWhole,
                               ToWhole, ToSink, Head, Node, Constant>;

template <class T>
concept WritesImage = requires(T operation) {
  operation.output;
  operation.epilogue;
};

struct Stage {
  Operation operation;
  // For people only.
  std::string name;       // That of its first node.
  std::string operators;  // Such as "Conv+Sigmoid+Mul".

  // Null unless the operation writes an image.
  const conv::View* output() const;
  const Epilogue* epilogue() const;
  Epilogue* epilogue();
};

}  // namespace thimble::program
