// All that scheduling needs to know of a program: which rows each stage reads for each row that it makes, and where
// it writes. It is the same for every engine, and says nothing of what is computed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "program/program.h"

namespace thimble::plan {

// The rows of one buffer that a stage reads. A whole tensor is a single row.
//
// Output row y reads `reach` rows of a view, from y * stride - pad on. A 3 x 3 convolution of stride 2 with a padding
// of 1 reads rows 2y - 1 to 2y + 1. Padding is never stored, so its row 0 reads only rows 0 and 1.
struct Read {
  // From the view's rows to the row table's, as in conv::Segment.
  int first_row = 0;
  int image_rows = 0;
  int row_step = 1;
  int shift_y = 0;
  int height = 1;  // Of the view.

  int stride = 1;
  int pad = 0;
  int reach = 1;
  const kernels::Between* sources = nullptr;  // If set, it names the rows instead: an entry for each output row.
  bool needs_all = false;                     // Every output row needs all of the buffer.

  // Indices into the row table. Neither moves back as the output advances, which is what lets rows be released.
  int first_needed(conv::Cursor out) const {
    return index_of(out.image, sources != nullptr ? sources[out.y].first : out.y * stride - pad);
  }
  int last_needed(conv::Cursor out) const {
    return index_of(out.image, sources != nullptr ? sources[out.y].second : out.y * stride - pad + reach - 1);
  }
  int index_of(int image, int y) const {
    return first_row + image * image_rows + (std::clamp(y, 0, height - 1) >> shift_y) * row_step;
  }
};

// What one stage touches.
struct Footprint {
  int batch = 1;
  int height = 1;
  std::vector<Read> reads;
  // The first row of each buffer that it writes. Either the stage's rows are that buffer's, one for one, or the buffer
  // is a single row that is ready when all of its writers have finished.
  std::vector<int> writes;
  int scratch_row = -1;  // If the engine has given it one. It is among `writes`, and nothing reads it.

  int rows() const { return batch * height; }
};

struct Dataflow {
  // `program` must outlive this.
  explicit Dataflow(const program::Program& program);

  // Gives a stage memory of its own for as long as it runs.
  void add_scratch(std::size_t stage, std::size_t bytes);

  // What a stage reads and writes for each row that it makes. At least 1.
  std::size_t traffic_per_row(std::size_t stage) const;

  program::Buffers buffers;  // The program's, and then the scratch rows.
  std::vector<Footprint> stages;
};

}  // namespace thimble::plan
