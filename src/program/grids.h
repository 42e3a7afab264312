// Which of a program's tensors hold only values that fit in bytes.
//
// A quantised model says so by rounding: after FakeQuantize, a tensor's values lie on a grid of at most 256 levels.
// They stay on it through a stage that only moves or picks values, such as a max pool.
#pragma once

#include <optional>
#include <vector>

#include "program/program.h"

namespace thimble::program {

// The bytes for the levels of a `quantize` or a `look_up`. Nothing if there are more than 256.
std::optional<conv::Element> grid_of(const kernels::Unary& levels);

class Grids {
 public:
  // `program` must outlive this. Buffers that it gains later have no grid.
  Grids(const Program& program, const kernels::KernelSet& kernels);

  std::optional<conv::Element> of_buffer(int index) const { return grids_[index]; }
  // Nothing unless all of its segments have the same one.
  std::optional<conv::Element> of(const conv::View& view) const;

  // Whether any stage rounds to a grid.
  bool any() const { return any_; }

 private:
  std::optional<conv::Element> before_epilogue(const Operation& operation) const;

  const Buffers& buffers_;
  std::vector<std::optional<conv::Element>> grids_;
  bool any_ = false;
};

}  // namespace thimble::program
