// A graph lowered to stages and the tensors stored between them. It fixes what is fused and in which layout, and
// leaves bands, algorithms and addresses to the planner.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "ops/banded/image_stage.h"
#include "ops/banded/whole_stage.h"
#include "plan/dense_head.h"

namespace thimble::plan {

// A stored tensor: the rows of an image with channels innermost, or a whole tensor in its plain layout as one row.
struct Buffer {
  enum class Kind {
    temporary,
    output,  // Stays in the arena after the run.
    input,   // In the caller's memory.
  };

  int first_row = 0;  // In the row table.
  int rows = 1;
  std::size_t row_bytes = 0;  // A multiple of 64.
  Kind kind = Kind::temporary;
  graph::TensorId tensor = graph::kNone;  // The first that was stored in it; kNone for scratch memory.

  int end_row() const { return first_row + rows; }
};

struct Program {
  graph::Graph graph;  // Only its tensors and ports: the names and the weights.
  const kernels::KernelSet* kernels = nullptr;
  int threads = 1;

  std::vector<Buffer> buffers;                      // In the order of the row table.
  std::vector<std::unique_ptr<ops::Stage>> stages;  // Each after those that write what it reads.
  std::vector<int> input_rows;                      // Where the graph's inputs are in the row table.
  std::vector<ops::Operand> outputs;
  int shape_slots = 0;

  int table_rows() const { return buffers.empty() ? 0 : buffers.back().end_row(); }
  // The index of the buffer that holds a row of the table.
  int buffer_at(int table_index) const;
};

// Where a program's data comes from and where it goes.
struct Ends {
  // If set, the only input is made from Streams::picture. Otherwise the caller gives a tensor for each input.
  std::optional<ops::Normalisation> picture;

  enum class Result {
    tensors,  // The graph's outputs.
    boxes,    // The head's predictions, to Streams::boxes. Nothing after the head is run.
    rows,     // The only output, an NCHW image, to Streams::rows.
  };
  Result result = Result::tensors;
  bool picture_is_nchw = false;  // Otherwise has_channels_last() decides.
};

// `graph` is specialised. `head` may be null unless boxes are wanted.
Program lower(graph::Graph graph, const DenseHead* head, const Ends& ends, const kernels::KernelSet& kernels,
              int threads);

// Whether a 4-D input is taken to be NHWC.
bool has_channels_last(const graph::Shape& shape);

}  // namespace thimble::plan
