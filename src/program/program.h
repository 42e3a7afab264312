// A graph lowered to stages and the tensors that are stored between them. It fixes what is fused, and each tensor's
// type and layout. It leaves algorithms, bands and addresses to an engine, and belongs to none.
//
// Stages name storage only by its place in the row table, which has an entry for each row of each buffer. For
// picture -> Conv (stride 2) -> Relu -> Hardmax on an 8 x 8 picture, the program is:
//
//   buffers  rows 0-7: the picture   rows 8-11: Relu's image   row 12: the same, whole   row 13: the output
//   stages   FromPicture -> 0-7      Conv+Relu -> 8-11         ToWhole -> 12             Node (Hardmax) -> 13
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/graph.h"
#include "program/stage.h"

namespace thimble::program {

// A stored tensor: the rows of an image, or a whole tensor as one row.
struct Buffer {
  enum class Kind : std::uint8_t {
    temporary,
    output,  // Stays in the arena after the run.
    input,   // In the caller's memory.
  };
  static constexpr std::size_t kAlignment = 64;

  int first_row = 0;  // In the row table.
  int rows = 1;
  std::size_t row_bytes = 0;  // A multiple of kAlignment.
  conv::Element element;
  graph::TensorId tensor = graph::kNone;  // The first that was stored in it; kNone for scratch memory.
  Kind kind = Kind::temporary;

  int end_row() const { return first_row + rows; }
};

// Buffers in the order of the row table, which they fill without gaps.
class Buffers {
 public:
  // Puts `buffer` at the end of the table, with its rows rounded up. Returns its first row.
  int add(Buffer buffer);
  // Makes the buffer that holds `row` one of another element.
  void retype(int row, conv::Element element, std::size_t row_bytes);

  // Keeps the buffer that holds `row` after the run, unless it is the caller's.
  void keep_as_output(int row);

  std::size_t size() const { return buffers_.size(); }
  const Buffer& operator[](std::size_t index) const { return buffers_[index]; }
  int table_rows() const { return buffers_.empty() ? 0 : buffers_.back().end_row(); }

  // The buffer that holds a row of the table, and its index.
  const Buffer& holding(int row) const { return buffers_[index_of(row)]; }
  int index_of(int row) const;

 private:
  std::vector<Buffer> buffers_;
};

struct Program {
  graph::Graph graph;  // Only its tensors and ports: the names, the shapes and the weights.
  Buffers buffers;
  std::vector<Stage> stages;     // Each after those that write what it reads.
  std::vector<int> input_rows;   // For each of the graph's inputs. Empty if the program reads a picture.
  std::vector<Operand> outputs;  // For each of the graph's outputs. Empty unless the result is tensors.
  int shape_slots = 0;
};

}  // namespace thimble::program
