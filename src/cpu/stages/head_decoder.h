// Turns the logits of some cells of one head level into boxes, by the formulas in inspect/dense_head.h.
#pragma once

#include <array>
#include <span>

#include "cpu/box_collector.h"
#include "kernels/kernel_set.h"
#include "program/stage.h"

namespace thimble::cpu {

inline constexpr int kMostHeadCells = 48;  // A multiple of most instruction sets' tiles.

// Decoding overwrites the logits.
struct Cells {
  std::span<const conv::Cursor> at;
  std::array<float*, 4> logits{};  // [cell][channel], for each branch.
};

class HeadDecoder {
 public:
  HeadDecoder(const program::Head& head, const kernels::KernelSet& kernels);

  void send_boxes(const Cells& cells, BoxCollector& boxes) const;
  // The cells are consecutive ones of one image.
  void write_tensor(const Cells& cells, float* tensor) const;

 private:
  // Where some fields are among the logits.
  struct Place {
    std::size_t branch = 0;
    int first = 0;
    int cell_step = 0;  // 0 if the head has no such fields.
    int anchor_step = 0;

    float* at(const Cells& cells, int cell, int anchor) const {
      return cell_step == 0 ? nullptr : cells.logits[branch] + cell * cell_step + anchor * anchor_step + first;
    }
  };

  struct Extent {
    float centre;
    float size;
  };

  Place place_of(const inspect::LogitRange& range) const;
  void apply_sigmoid(const Cells& cells, const Place& place, int fields) const;
  void activate(const Cells& cells) const;
  const float* scores_of(const Cells& cells, int cell, int anchor) const;
  float score(float objectness, float of_class) const;
  const float* box_of(const Cells& cells, int cell, int anchor) const;
  Extent extent_of(float first, float second, int cell, int anchor, int axis) const;
  std::array<float, 4> centre_and_size(const float* box, conv::Cursor at, int anchor) const;
  void decode_extras(float* extras, conv::Cursor at, int anchor) const;
  std::array<float, 4> turned_centre_and_size(const float* distances, float angle, conv::Cursor at) const;
  int index_of(conv::Cursor at, int anchor) const {
    return head_.first_prediction + (anchor * head_.cells().height + at.y) * head_.cells().width + at.x;
  }

  const program::Head& head_;
  const int anchors_;  // Predictions for each cell.
  const kernels::KernelSet& kernels_;
  const Place boxes_, objectness_, classes_, extras_;
  // The boxes' bins have a map to themselves, so all cells' are turned into distances at once, four to a prediction.
  const bool has_packed_bins_;
};

}  // namespace thimble::cpu
