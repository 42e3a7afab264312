// One level of a detection head: its 1 x 1 convolutions and its decoding, a few cells at a time, so that the logits are
// never stored.
//
// When only boxes are wanted, the head is gated. The channels of program/head_gate.h are computed for every
// cell, and the rest, a mask's coefficients and key points included, only for the cells where one of those passes.
//
// For example, YOLOv5 has 3 anchors of 85 channels, and its gate is channels 4, 89 and 174. Their weights are gathered
// into one panel, so an empty cell costs 16 channels in place of 256. At a threshold of 0.25, a cell goes on if one of
// the three logits is above -1.11.
//
// A head whose logits come from other layers than 1 x 1 convolutions reads them from their rows, and has no gate.
#include <utility>

#include "conv/pixels.h"
#include "cpu/stage.h"
#include "cpu/stages/head_decoder.h"
#include "cpu/stages/head_projection.h"
#include "program/head_gate.h"

namespace thimble::cpu {
namespace {

using kernels::kPanel;

// Decoding a value that has been computed, in the terms of conv::vector_ns().
constexpr double kDecodingOperations = 50;

class HeadStage final : public Stage {
 public:
  HeadStage(const program::Head& head, const kernels::KernelSet& kernels);

  std::vector<plan::Method> methods() const override;

  void run(conv::Rows rows, const Context& context) const override {
    THIMBLE_CHECK(head_.writes_tensor() || (context.run.candidates != nullptr && context.run.rules != nullptr));
    const int cells = rows.count() * grid().width;
    const int tile = kernels_.tile_pixels;
    const auto run_tiles = [&](int begin, int end, std::byte* memory) {
      conv::Carver carver(memory);
      Workspace workspace = carve(carver);
      const conv::Cursor start = conv::cursor_at(grid(), rows.begin, begin * tile);
      const int count = std::min(end * tile, cells) - begin * tile;
      head_.writes_tensor() ? write_tensor(start, count, context, workspace)
                            : find_boxes(start, count, context, workspace);
    };
    context.workers.share(divide_up(cells, tile), context.expected_ns(rows), run_tiles, kMostHeadCells / tile);
  }

 private:
  struct Workspace {
    std::array<float*, 4> logits;
    HeadProjection::Workspace shared;
    std::byte* gate_weights;
  };

  // The channels that bound a cell's scores.
  struct Gate {
    const HeadProjection* projection = nullptr;  // Null if every cell goes on.
    std::size_t branch = 0;
    int first = 0;
    int channels = 0;
  };

  const conv::View& grid() const { return head_.cells(); }
  Gate make_gate();
  Workspace carve(conv::Carver& carver) const;
  Cells project_all(std::span<const conv::Cursor> at, const Context& context, Workspace& workspace) const;
  conv::Cursor list_cells(conv::Cursor at, int count, conv::Cursor* cells) const;
  void find_boxes(conv::Cursor at, int count, const Context& context, Workspace& workspace) const;
  void find_boxes_through_gate(conv::Cursor at, int count, const Context& context, Workspace& workspace) const;
  void write_tensor(conv::Cursor at, int count, const Context& context, Workspace& workspace) const;

  const program::Head& head_;
  const std::span<const program::HeadBranch> branches_;
  const HeadDecoder decoder_;
  const kernels::KernelSet& kernels_;
  // One for each branch, and perhaps one more for the gate, of just the objectness channels.
  std::vector<std::unique_ptr<const HeadProjection>> projections_;
  Gate gate_;
};

HeadStage::HeadStage(const program::Head& head, const kernels::KernelSet& kernels)
    : head_(head), branches_(head.branches), decoder_(head, kernels), kernels_(kernels) {
  THIMBLE_CHECK(!branches_.empty() && branches_.size() <= Cells().logits.size());
  if (!head.projects) return;
  for (const program::HeadBranch& branch : branches_) {
    projections_.push_back(std::make_unique<HeadProjection>(branch, std::vector<int>(), kernels));
  }
  if (!head.writes_tensor()) gate_ = make_gate();
}

HeadStage::Gate HeadStage::make_gate() {
  using inspect::ScoreCoding;
  if (head_.scoring == ScoreCoding::softmax || head_.scoring == ScoreCoding::probabilities) return {};
  const inspect::HeadLevel& level = head_.level;
  const auto [branch, first_channel, anchor_step, fields, has_background] = program::gate_of(head_);
  if (level.per_cell == 1 && (fields > 1 || head_.channels_of(branch) == 1))
    return {projections_[branch].get(), branch, first_channel, fields};
  if (fields > 1 || level.per_cell > kPanel) return {};
  std::vector<int> picked(static_cast<std::size_t>(level.per_cell));
  for (int anchor = 0; anchor < level.per_cell; ++anchor) picked[anchor] = first_channel + anchor * anchor_step;
  projections_.push_back(std::make_unique<HeadProjection>(branches_[branch], std::move(picked), kernels_));
  return {projections_.back().get(), branch, 0, level.per_cell};
}

// Of a gated head, only the gate is counted: few cells pass it.
std::vector<plan::Method> HeadStage::methods() const {
  const bool is_gated = gate_.projection != nullptr;
  plan::Method method{.name = is_gated ? "gated head" : "head"};
  const int rows = head_.writes_tensor() ? grid().rows() : grid().height;
  const auto decoding_ns = [&](int channels) {
    return conv::vector_ns(kernels_, 1.0 * grid().width * round_up(channels, kPanel), kDecodingOperations);
  };
  for (std::size_t branch = 0; branch < branches_.size(); ++branch) {
    if (!head_.projects) {
      method.cost.per_row += decoding_ns(head_.channels_of(branch));
      continue;
    }
    method.weights.push_back(branches_[branch].weights);
    if (is_gated && branch != gate_.branch) continue;
    const HeadProjection& counted = is_gated ? *gate_.projection : *projections_[branch];
    method.multiply_adds += 1.0 * grid().width * branches_[branch].input.channels * counted.channels() * rows;
    method.cost.per_row += grid().width * counted.cell_ns() + decoding_ns(counted.channels());
  }
  conv::Carver carver;
  carve(carver);
  method.workspace_bytes = carver.bytes();
  return {std::move(method)};
}

HeadStage::Workspace HeadStage::carve(conv::Carver& carver) const {
  Workspace workspace{};
  for (std::size_t branch = 0; branch < branches_.size(); ++branch) {
    workspace.logits[branch] = carver.take<float>(std::size_t{kMostHeadCells} * head_.channels_of(branch));
  }
  std::size_t pointers = 0;
  std::size_t floats = 0;
  for (const auto& projection : projections_) {
    pointers = std::max(pointers, projection->input_pointers());
    floats = std::max(floats, projection->workspace_floats());
  }
  workspace.shared = {carver.take<const float*>(pointers), carver.take<float>(floats)};
  workspace.gate_weights = carver.take<std::byte>(gate_.projection != nullptr ? gate_.projection->picked_bytes() : 0);
  return workspace;
}

Cells HeadStage::project_all(std::span<const conv::Cursor> at, const Context& context, Workspace& workspace) const {
  for (std::size_t branch = 0; branch < branches_.size(); ++branch) {
    float* logits = workspace.logits[branch];
    if (head_.projects) {
      projections_[branch]->project(context.table, at, context.weights[branch], logits, workspace.shared);
      continue;
    }
    for (const conv::Cursor cell : at) {
      for (const conv::Segment& segment : branches_[branch].input.segments) {
        conv::copy_as_floats(kernels_, segment, context.table, cell, 1, {logits, segment.channels});
        logits += segment.channels;
      }
    }
  }
  return {at, workspace.logits};
}

// Returns the cell after the last.
conv::Cursor HeadStage::list_cells(conv::Cursor at, int count, conv::Cursor* cells) const {
  return conv::for_each_row_piece(grid(), at, count, [&](conv::Cursor piece, int length, int slot) {
    for (int i = 0; i < length; ++i) cells[slot + i] = {piece.image, piece.y, piece.x + i};
  });
}

void HeadStage::find_boxes(conv::Cursor at, int count, const Context& context, Workspace& workspace) const {
  if (gate_.projection != nullptr) return find_boxes_through_gate(at, count, context, workspace);
  for (; count > 0; count -= kMostHeadCells) {
    const int length = std::min(count, kMostHeadCells);
    conv::Cursor cells[kMostHeadCells];
    at = list_cells(at, length, cells);
    decoder_.send_boxes(project_all(std::span(cells).first(length), context, workspace), context.boxes);
  }
}

void HeadStage::find_boxes_through_gate(conv::Cursor at, int count, const Context& context,
                                        Workspace& workspace) const {
  const HeadProjection& gate = *gate_.projection;
  float* gate_logits = workspace.logits[gate_.branch];
  const std::byte* gate_weights = context.weights[gate_.branch];
  if (gate.picked_bytes() > 0)
    gate.pick_weights(std::exchange(gate_weights, workspace.gate_weights), workspace.gate_weights);
  const float least = program::least_gate_value(head_, context.boxes.rules().confidence);
  conv::Cursor passed[kMostHeadCells];
  std::size_t passed_count = 0;
  const auto flush = [&] {
    decoder_.send_boxes(project_all({passed, std::exchange(passed_count, 0)}, context, workspace), context.boxes);
  };
  for (; count > 0; count -= kMostHeadCells) {
    const int length = std::min(count, kMostHeadCells);
    conv::Cursor cells[kMostHeadCells];
    float bounds[kMostHeadCells];
    at = list_cells(at, length, cells);
    gate.project(context.table, std::span(cells).first(length), gate_weights, gate_logits, workspace.shared);
    kernels_.largest({length, gate_.channels}, {gate_logits + gate_.first, gate.channels()}, bounds);
    for (int i = 0; i < length; ++i) {
      if (bounds[i] > least) passed[passed_count++] = cells[i];
      if (passed_count == kMostHeadCells) flush();
    }
  }
  if (passed_count > 0) flush();
}

void HeadStage::write_tensor(conv::Cursor at, int count, const Context& context, Workspace& workspace) const {
  while (count > 0) {
    const int length = std::min({count, kMostHeadCells, (grid().height - at.y) * grid().width - at.x});
    conv::Cursor cells[kMostHeadCells];
    at = list_cells(at, length, cells);
    decoder_.write_tensor(project_all(std::span(cells).first(length), context, workspace),
                          context.whole<float>(head_.output_row));
    count -= length;
  }
}

}  // namespace

StagePtr make_stage(const program::Head& head, const Environment& environment) {
  return std::make_unique<HeadStage>(head, environment.kernels);
}

}  // namespace thimble::cpu
