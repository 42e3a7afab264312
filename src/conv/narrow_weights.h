// Blocks of weights in 8 or 16 bits. They have the `panels` layout, with each panel as kernels/narrow.h draws it, so a
// panel holds all that is needed to multiply by it or to widen it.
//
// With Encoding::offset_int8 one more panel follows the others. Its first output has weights of 1, and so sums a
// pixel's inputs. That is what takes the weights' zero points back out: sum(x * (w - z)) = sum(x * w) - z * sum(x).
#pragma once

#include <cstddef>
#include <span>

#include "conv/weights.h"
#include "kernels/narrow.h"

namespace thimble::conv {

// Where things are in such a block, in bytes.
class NarrowPanels {
 public:
  // Throws on overflow.
  NarrowPanels(const Filters& filters, Encoding encoding);

  const Filters& filters() const { return filters_; }
  Encoding encoding() const { return encoding_; }
  kernels::Storage storage() const;
  int steps() const { return steps_; }
  std::size_t panel_bytes() const { return panel_bytes_; }
  std::size_t bytes() const { return panel_bytes_ * (panels_ + (encoding_ == Encoding::offset_int8 ? 1 : 0)); }

  // The panel that holds an output, and the output's place among its kPanel.
  std::size_t panel_of(int output) const;
  int lane_of(int output) const { return output % filters_.group_outputs() % kernels::kPanel; }
  std::size_t ones_panel() const { return panel_bytes_ * panels_; }

  // From the start of a panel.
  std::size_t weight_at(int lane, int input, int tap) const;
  std::size_t numbers_at() const { return static_cast<std::size_t>(steps_) * kernels::kStepBytes; }

  // Writes one filter, whose stored weights are [input][tap].
  void write_filter(int output, const std::byte* weights, std::byte* block) const;

  // Of an 8-bit block.
  kernels::PanelNumbers& numbers_of(int output, std::byte* block) const;

  // Adds what follows from the weights of an 8-bit block: their sums, their hazards and the panel of ones.
  void complete(std::byte* block) const;

 private:
  int step_inputs() const { return kernels::kWordBytes / weight_bytes(encoding_); }
  void complete_panel(std::byte* panel) const;

  Filters filters_;
  Encoding encoding_;
  int tap_steps_;
  int steps_;
  std::size_t panels_;
  std::size_t panel_bytes_;
};

// Makes `part` a block of just some of the filters of `block`, at most a panel of them, in any encoding.
void pick_filters(const Filters& filters, Encoding encoding, const std::byte* block, std::span<const int> outputs,
                  std::byte* part);

}  // namespace thimble::conv
