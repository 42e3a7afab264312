// A stage is one or more fused nodes that make their output a band of rows at a time. It declares what it reads and
// what each way of running it costs; the planner alone decides bands, offsets and algorithms.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/row_source.h"
#include "conv/algorithm.h"
#include "graph/shape.h"
#include "ops/banded/weights.h"

namespace thimble::ops {

// The rows of one stored tensor that a stage reads. A whole tensor in its plain layout is a single row.
struct Read {
  conv::Segment segment;
  int height = 1;  // Of the view that the segment is part of.
  int stride = 1;  // Output row y reads the view's rows from y * stride - pad on, `reach` of them.
  int pad = 0;
  int reach = 1;
  const kernels::Between* sources = nullptr;  // If set, it names the rows instead: an entry for each output row.
  bool whole = false;                         // Every output row needs all of the tensor.

  static Read all_of(int table_index) { return {.segment = {.first_row = table_index}, .whole = true}; }

  // Indices into the row table. Neither moves back as the output advances. Padding is never stored.
  int first_needed(conv::Cursor out) const {
    return index_of(out.image, sources != nullptr ? sources[out.y].first : out.y * stride - pad);
  }
  int last_needed(conv::Cursor out) const {
    return index_of(out.image, sources != nullptr ? sources[out.y].second : out.y * stride - pad + reach - 1);
  }
  int index_of(int image, int y) const { return segment.table_index(image, std::clamp(y, 0, height - 1)); }
};

// One way to run a stage.
struct Variant {
  const char* algorithm = "";
  conv::Cost cost;
  std::size_t workspace_bytes = 0;  // For each thread.
  int row_multiple = 1;
  std::vector<WeightSpec> weights;
  bool uses_threads = true;
  bool is_tuned = true;
};

// A prediction that passed the threshold, in pixels of the network's input.
struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
  float score = 0;
  int class_index = 0;
  int prediction = 0;
};

// Where a detection head's boxes go.
class BoxSink {
 public:
  virtual ~BoxSink() = default;
  // Called from many threads at once, in no particular order.
  virtual void add(const Box& box) noexcept = 0;

  float threshold = 0.25F;   // A score must exceed it.
  bool every_class = false;  // A box for each class that passes, not only for the best.
};

// Takes an image's rows as they are made, from the top, on the calling thread.
class RowSink {
 public:
  virtual ~RowSink() = default;
  // Channels are innermost.
  virtual void take(int y, std::span<const float> row) = 0;
};

// What one run reads and writes besides tensors. A program uses only those that it was lowered for.
struct Streams {
  RowSource* picture = nullptr;
  BoxSink* boxes = nullptr;
  RowSink* rows = nullptr;
  // Two runs of the picture's rows, the upper one first, in each of which all rows are equal.
  std::array<conv::Rows, 2> padding{};
};

struct Context {
  conv::RowTable table;
  const conv::Workers& workers;
  const std::byte* const* weights;  // One block for each of the variant's specs.
  graph::Shape* shapes;             // The real shapes of the tensors that were planned by a bound.
  const Streams& streams;
  int variant;

  const float* floats(int index) const { return reinterpret_cast<const float*>(weights[index]); }
};

// Immutable once lowered, so that many threads can run it at once.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  // Allocates nothing.
  virtual void run(conv::Rows rows, const Context& context) const = 0;

  int rows() const { return batch * height; }

  void read(const conv::View& view, conv::Axis axis = {}, int taps = 1) {
    for (const conv::Segment& segment : view.segments) {
      const bool starts_over = view.batch > 1 && segment.image_rows == 0;  // One image, broadcast over the batch.
      reads.push_back(
          {segment, view.height, axis.stride, axis.pad, (taps - 1) * axis.dilation + 1, nullptr, starts_over});
    }
  }

  std::string name;       // That of its first node.
  std::string operators;  // Such as "Conv+Sigmoid+Mul".
  int batch = 1;
  int height = 1;
  double multiply_adds = 0;
  std::vector<Read> reads;
  // Where each tensor that it writes starts in the row table. Either the stage's rows are that tensor's, one for one,
  // or the tensor is a single row that is ready when all of its writers have finished.
  std::vector<int> writes;
  std::vector<Variant> variants;  // The first has the smallest weights.
};

}  // namespace thimble::ops
