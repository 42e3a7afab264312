// Reads single elements of constants, in little memory whatever their size.
//
// A model with free axes makes its grids from the input's shape, so they grow with it: at 8192 pixels, each of
// YOLOv5's first level has 24 MiB. Such a constant is a recipe, and one element of it is found as one of a head is: by
// following it back through the recipe's steps, until a constant is small or can be read in parts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/pages.h"
#include "graph/graph.h"

namespace thimble::inspect {

class ConstantReader {
 public:
  // `out` is one element long. False if it cannot be had within what set-up may take.
  bool read(const graph::ConstantPtr& constant, std::int64_t index, std::span<std::byte> out);

 private:
  // Part of a constant that is slow to read in parts.
  struct Window {
    graph::ConstantPtr constant;
    std::size_t offset_bytes = 0;
    Pages bytes;
  };

  bool read_through(const graph::Graph& step, std::int64_t index, std::span<std::byte> out);
  bool read_from_window(const graph::ConstantPtr& constant, std::size_t offset, std::span<std::byte> out);

  std::vector<Window> windows_;  // The oldest first.
  std::size_t held_bytes_ = 0;
  int windows_read_ = 0;
};

}  // namespace thimble::inspect
