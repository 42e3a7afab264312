// One level of a detection head: its 1 x 1 convolutions and its decoding, a few cells at a time, so that the logits are
// never stored.
//
// When only boxes are wanted, the head is gated. A score is a product of sigmoids, so no score of a cell exceeds its
// objectness or, where there is none, its best class. Those channels are the gate: they are computed for every cell,
// and the rest only for the cells where one of them passes the threshold.
//
// For example, YOLOv5 has 3 anchors of 85 channels, and its gate is channels 4, 89 and 174. Their weights are gathered
// into one panel, so an empty cell costs 16 channels in place of 256. At a threshold of 0.25, a cell goes on if one of
// the three logits is above -1.11.
#include <cmath>
#include <limits>
#include <utility>

#include "conv/panels.h"
#include "cpu/stage.h"
#include "cpu/stages/head_decoder.h"

namespace thimble::cpu {
namespace {

using kernels::kPanel;

// Decoding a value that has been computed, in the terms of conv::vector_ns().
constexpr double kDecodingOperations = 50;

// A little below the logit of `threshold`, so that no rounding in the sigmoid can lose a box.
float least_logit(float threshold) {
  constexpr float kMargin = 0.01F;
  constexpr float kMostProbability = 0.99F;  // Nearer to 1, the sigmoid is too flat for that margin.
  if (!(threshold > 0)) return -std::numeric_limits<float>::infinity();
  const float probability = std::min(threshold, kMostProbability);
  return std::log(probability / (1 - probability)) - kMargin;
}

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
      const Workspace workspace = carve(carver);
      const conv::Cursor start = conv::cursor_at(grid(), rows.begin, begin * tile);
      const int count = std::min(end * tile, cells) - begin * tile;
      head_.writes_tensor() ? write_tensor(start, count, context, workspace)
                            : find_boxes(start, count, context, workspace);
    };
    context.workers.share(divide_up(cells, tile), context.expected_ns(rows), run_tiles, kMostHeadCells / tile);
  }

 private:
  struct Workspace {
    std::array<float*, 3> logits;
    const float** inputs;
    float* gate_weights;
  };

  const conv::View& grid() const { return head_.cells(); }
  int channels_of(std::size_t branch) const { return branches_[branch].weights.filters.outputs; }
  Workspace carve(conv::Carver& carver) const;
  kernels::Panels panels_of(std::size_t branch, const Context& context) const;
  kernels::Panels gate_panels(const Context& context, const Workspace& workspace) const;
  void project(std::size_t branch, const kernels::Panels& panels, std::span<const conv::Cursor> at,
               const Context& context, const Workspace& workspace) const;
  Cells project_all(std::span<const conv::Cursor> at, const Context& context, const Workspace& workspace) const;
  conv::Cursor list_cells(conv::Cursor at, int count, conv::Cursor* cells) const;
  void find_boxes(conv::Cursor at, int count, const Context& context, const Workspace& workspace) const;
  void write_tensor(conv::Cursor at, int count, const Context& context, const Workspace& workspace) const;

  const program::Head& head_;
  const std::span<const program::HeadBranch> branches_;
  const HeadDecoder decoder_;
  const kernels::KernelSet& kernels_;
  std::vector<std::vector<int>> run_lengths_;  // For each branch.
  // The gate is the last branch, or if these are not empty, just these of its channels.
  std::vector<int> gate_channels_;
  std::vector<float> gate_bias_;
};

HeadStage::HeadStage(const program::Head& head, const kernels::KernelSet& kernels)
    : head_(head), branches_(head.branches), decoder_(head, kernels), kernels_(kernels) {
  THIMBLE_CHECK(!branches_.empty() && branches_.size() <= Cells().logits.size());
  THIMBLE_CHECK(kMostHeadCells % kernels.tile_pixels == 0);
  for (const program::HeadBranch& branch : branches_) {
    THIMBLE_CHECK(branch.input.holds<float>() && branch.weights.layout == conv::Layout::panels);
    THIMBLE_CHECK(branch.weights.filters.floats_each() == static_cast<std::size_t>(branch.input.channels));
    THIMBLE_CHECK(std::ssize(branch.bias) == branch.weights.filters.outputs + kPanel);
    std::vector<int>& lengths = run_lengths_.emplace_back();
    for (const conv::Segment& segment : branch.input.segments) lengths.push_back(segment.channels);
  }
  const auto anchors = static_cast<int>(head.level.anchors.size());
  if (head.writes_tensor() || anchors > kPanel) return;
  for (int anchor = 0; anchor < anchors; ++anchor) {
    gate_channels_.push_back(anchor * (inspect::kFieldsBeforeClasses + head.classes) + inspect::kObjectnessField);
    gate_bias_.push_back(branches_[0].bias[gate_channels_.back()]);
  }
  gate_bias_.resize(kPanel);
}

// Of a gated head, only the gate is counted: few cells pass it.
std::vector<plan::Method> HeadStage::methods() const {
  plan::Method method{.name = head_.writes_tensor() ? "head" : "gated head"};
  const int rows = head_.writes_tensor() ? grid().rows() : grid().height;
  for (const program::HeadBranch& branch : branches_) {
    method.weights.push_back(branch.weights);
    if (!head_.writes_tensor() && &branch != &branches_.back()) continue;
    const int channels =
        gate_channels_.empty() ? branch.weights.filters.outputs : static_cast<int>(gate_channels_.size());
    const double row_products = 1.0 * grid().width * branch.input.channels;
    method.multiply_adds += row_products * channels * rows;
    method.cost.per_row +=
        conv::multiply_ns(kernels_, row_products * round_up(channels, kPanel)) +
        conv::vector_ns(kernels_, 1.0 * grid().width * round_up(channels, kPanel), kDecodingOperations);
  }
  conv::Carver carver;
  carve(carver);
  method.workspace_bytes = carver.bytes();
  return {std::move(method)};
}

HeadStage::Workspace HeadStage::carve(conv::Carver& carver) const {
  Workspace workspace{};
  std::size_t most_runs = 0;
  for (std::size_t branch = 0; branch < branches_.size(); ++branch) {
    workspace.logits[branch] = carver.take<float>(std::size_t{kMostHeadCells} * channels_of(branch));
    most_runs = std::max(most_runs, run_lengths_[branch].size());
  }
  workspace.inputs = carver.take<const float*>(most_runs * kMostHeadCells);
  workspace.gate_weights = carver.take<float>(gate_channels_.empty() ? 0 : std::size_t{kPanel} * grid().channels);
  return workspace;
}

kernels::Panels HeadStage::panels_of(std::size_t branch, const Context& context) const {
  return {context.float_weights(branch), std::ptrdiff_t{kPanel} * branches_[branch].input.channels,
          branches_[branch].bias.data(), channels_of(branch)};
}

kernels::Panels HeadStage::gate_panels(const Context& context, const Workspace& workspace) const {
  const kernels::Panels all = panels_of(branches_.size() - 1, context);
  if (gate_channels_.empty()) return all;
  std::fill_n(workspace.gate_weights, all.stride, 0.0F);
  for (std::size_t lane = 0; lane < gate_channels_.size(); ++lane) {
    const float* from = all.weights + gate_channels_[lane] / kPanel * all.stride + gate_channels_[lane] % kPanel;
    for (std::ptrdiff_t at = 0; at < all.stride; at += kPanel) workspace.gate_weights[at + lane] = from[at];
  }
  return {workspace.gate_weights, all.stride, gate_bias_.data(), static_cast<int>(gate_channels_.size())};
}

// Writes [cell][panels.channels] to the branch's logits.
void HeadStage::project(std::size_t branch, const kernels::Panels& panels, std::span<const conv::Cursor> at,
                        const Context& context, const Workspace& workspace) const {
  const auto count = static_cast<int>(at.size());
  const std::vector<int>& lengths = run_lengths_[branch];
  float* logits = workspace.logits[branch];
  kernels::Tile tiles[kMostHeadCells];
  float* outputs[kMostHeadCells];
  for (int cell = 0; cell < count; ++cell) outputs[cell] = logits + cell * panels.channels;
  int tile_count = 0;
  const float** inputs = workspace.inputs;
  for (int first = 0; first < count; first += kernels_.tile_pixels) {
    const int pixels = std::min(kernels_.tile_pixels, count - first);
    tiles[tile_count++] = {inputs, lengths.data(), static_cast<int>(lengths.size()), pixels, outputs + first};
    for (const conv::Segment& segment : branches_[branch].input.segments) {
      for (int i = 0; i < kernels_.tile_pixels; ++i)
        *inputs++ = segment.pixel<float>(context.table, at[first + std::min(i, pixels - 1)]);
    }
  }
  conv::convolve_channels(kernels_, tiles, tile_count, panels, 0, panels.channels);
  if (const auto& quantize = branches_[branch].quantize) {
    kernels_.unary(*quantize, {count, panels.channels}, {logits, panels.channels}, {logits, panels.channels});
  }
}

Cells HeadStage::project_all(std::span<const conv::Cursor> at, const Context& context,
                             const Workspace& workspace) const {
  for (std::size_t branch = 0; branch < branches_.size(); ++branch)
    project(branch, panels_of(branch, context), at, context, workspace);
  return {at, workspace.logits};
}

// Returns the cell after the last.
conv::Cursor HeadStage::list_cells(conv::Cursor at, int count, conv::Cursor* cells) const {
  return conv::for_each_row_piece(grid(), at, count, [&](conv::Cursor piece, int length, int slot) {
    for (int i = 0; i < length; ++i) cells[slot + i] = {piece.image, piece.y, piece.x + i};
  });
}

void HeadStage::find_boxes(conv::Cursor at, int count, const Context& context, const Workspace& workspace) const {
  const std::size_t gate_branch = branches_.size() - 1;
  const kernels::Panels gate = gate_panels(context, workspace);
  const float least = least_logit(context.boxes.rules().confidence);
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
    project(gate_branch, gate, std::span(cells).first(length), context, workspace);
    kernels_.largest({length, gate.channels}, {workspace.logits[gate_branch], gate.channels}, bounds);
    for (int i = 0; i < length; ++i) {
      if (bounds[i] > least) passed[passed_count++] = cells[i];
      if (passed_count == kMostHeadCells) flush();
    }
  }
  if (passed_count > 0) flush();
}

void HeadStage::write_tensor(conv::Cursor at, int count, const Context& context, const Workspace& workspace) const {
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
