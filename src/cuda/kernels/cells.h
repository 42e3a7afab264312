// The gate of a detection head. Of its thousands of cells a few dozen can hold a box, so the GPU finds those and hands
// their logits to the CPU, whose decoder knows every kind of head. The threshold is an argument of a launch that is
// never recorded, so it can change with each call.
#pragma once

#include "cuda/kernels/images.h"

namespace thimble::cuda {

inline constexpr int kMostBranches = 4;

struct HeadLevel {
  THIMBLE_DEVICE Pixel pixel_of(int cell) const {
    int y = cell - first_cell;
    const int x = width.take(y);
    return {0, y, x};
  }

  int first_cell = 0;  // Among those of all levels.
  int end_cell = 0;
  Extent width;
  View branches[kMostBranches];
  int channels[kMostBranches] = {};

  // As program::HeadGate has it.
  int gate_branch = 0;
  int first_channel = 0;
  int anchors = 1;
  int anchor_step = 0;
  int fields = 1;
  bool has_background = false;
};

struct Cells {
  THIMBLE_DEVICE const HeadLevel& level_of(const Memory& memory, int cell) const {
    const auto* level = memory.table<HeadLevel>(levels);
    while (cell >= level->end_cell) ++level;
    return *level;
  }

  std::ptrdiff_t levels = 0;  // In the tables.
  int count = 0;
  std::ptrdiff_t passed = 0;  // In the arena: how many have passed, and then which, in no order.
};

// An index for each cell. The number that have passed must start at 0.
struct FindCells : Cells {
  int indices() const { return count; }

  THIMBLE_DEVICE void operator()(const Memory& memory, int cell) const {
    const HeadLevel& level = level_of(memory, cell);
    const Pixel at = level.pixel_of(cell);
    const View gate = level.branches[level.gate_branch];
    bool passes = false;
    for (int anchor = 0; anchor < level.anchors; ++anchor) {
      const int first = level.first_channel + anchor * level.anchor_step;
      const float bar = least_value + (level.has_background ? gate.value(memory, at, first - 1) : 0);
      for (int field = 0; field < level.fields; ++field) passes |= gate.value(memory, at, first + field) > bar;
    }
    auto* list = memory.written<std::int32_t>(passed);
    if (passes) list[1 + take_number(list)] = cell;
  }

  float least_value = 0;
};

// Writes a record for each of some passed cells after the mailbox: its number, and then each branch's logits.
// An index for each word of each record that there is room for.
struct GatherCells : Cells {
  int indices() const { return room * record_words.size(); }

  THIMBLE_DEVICE void operator()(const Memory& memory, int index) const {
    const std::int32_t* list = memory.written<std::int32_t>(passed);
    if (index == 0) memory.mailbox->passed_cells = list[0];
    std::uint32_t& word = reinterpret_cast<std::uint32_t*>(memory.mailbox + 1)[index];
    int channel = record_words.take(index) - 1;
    if (first_record + index >= list[0]) return;
    const int cell = list[1 + first_record + index];
    if (channel < 0) word = cell;
    const HeadLevel& level = level_of(memory, cell);
    for (int branch = 0; branch < kMostBranches && channel >= 0; channel -= level.channels[branch++]) {
      if (channel < level.channels[branch])
        word = bits_of(level.branches[branch].value(memory, level.pixel_of(cell), channel));
    }
  }

  int first_record = 0;
  int room = 0;
  Extent record_words;
};

}  // namespace thimble::cuda
